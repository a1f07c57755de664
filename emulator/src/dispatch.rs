//! Starts the waves of each workgroup from the compute registers, and takes turns among them.

use std::collections::BTreeSet;

use crate::decode::decode;
use crate::execute::{Shared, execute};
use crate::float::Mode;
use crate::forms::Form;
use crate::instruction::{EXEC, FIRST_VGPR, Instruction};
use crate::memory::Memory;
use crate::wave::{State, Wave, garbage_bytes};
use crate::{Result, Stop, bit, field, not_run, ones, trace};

/// A submission that executes more instructions than this is not run. It takes a few seconds.
const MAX_STEPS: u64 = 20_000_000;
/// A wave gives way after this many instructions, in case it is polling for another's store.
const STEPS_IN_A_TURN: usize = 2_000;
/// No shader is this long, so a jump that far has gone astray.
const MAX_CODE_WORDS: u64 = 1 << 22;

// Compute registers, in words from `COMPUTE_DISPATCH_INITIATOR`.
const START_X: usize = 0x04;
const NUM_THREAD_X: usize = 0x07;
const PGM_LO: usize = 0x0c;
const PGM_HI: usize = 0x0d;
const PGM_RSRC1: usize = 0x12;
const PGM_RSRC2: usize = 0x13;
const TMPRING_SIZE: usize = 0x18;
const USER_DATA_0: usize = 0x40;

/// The shader registers that compute work uses.
pub struct Registers([u32; 0x50]);

impl Default for Registers {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Registers {
    /// `register` counts from the first shader register. Those of other stages are dropped.
    pub fn set(&mut self, register: u32, value: u32) {
        if let Some(slot) = self.0.get_mut(register.wrapping_sub(0x200) as usize) {
            *slot = value;
        }
    }
}

/// What the dispatches of one submission have executed.
pub struct Progress {
    pub steps: u64,
    pub max_steps: u64,
    pub unverified: BTreeSet<String>,
    pub trace: Vec<String>,
}

impl Default for Progress {
    fn default() -> Self {
        Self { steps: 0, max_steps: MAX_STEPS, unverified: BTreeSet::new(), trace: Vec::new() }
    }
}

#[derive(Clone)]
pub struct Dispatch<'a> {
    registers: &'a [u32],
    /// The ids of the workgroups along each axis.
    groups: [std::ops::Range<u32>; 3],
    size: [u32; 3],
    /// The size of the last workgroup along each axis.
    last_size: [u32; 3],
    lanes: u32,
    /// Instructions of this form do nothing, which shows a survey whether their results matter.
    pub left_out: Option<Form>,
    pub traced: Option<trace::Invocation>,
}

/// The instructions that have run, by their offset in words. Each is decoded when it is first reached.
pub type Code = Vec<Option<Box<Instruction>>>;

impl<'a> Dispatch<'a> {
    pub fn new(
        Registers(registers): &'a Registers,
        ends: [u32; 3],
        initiator: u32,
    ) -> Result<Self> {
        // The known bits enable the dispatch, allow partial workgroups, start at zero, allow any
        // order, let it pass other work, and choose wave32.
        if initiator & !0xa047 != 0 || !bit(initiator, 0) {
            not_run!("the dispatch initiator {initiator:#x}");
        }
        if bit(registers[PGM_RSRC1], 23) || bit(registers[PGM_RSRC1], 26) {
            not_run!("a shader in IEEE mode, or with saturating 16-bit floats");
        }
        let threads = |axis: usize, first| field(registers[NUM_THREAD_X + axis], first, 16);
        let start = |axis: usize| if bit(initiator, 2) { 0 } else { registers[START_X + axis] };
        let size = [0, 1, 2].map(|axis| threads(axis, 0));
        let last_size = [0, 1, 2].map(|axis| match threads(axis, 16) {
            partial @ 1.. if bit(initiator, 1) => partial,
            _ => size[axis],
        });
        if !(1..=1024).contains(&size.map(u64::from).iter().product::<u64>()) {
            not_run!("a workgroup of size {size:?}");
        }
        let groups = [0, 1, 2].map(|axis| start(axis)..ends[axis]);
        let lanes = if bit(initiator, 15) { 32 } else { 64 };
        Ok(Self { registers, groups, size, last_size, lanes, left_out: None, traced: None })
    }

    fn entry(&self) -> u64 {
        u64::from(field(self.registers[PGM_HI], 0, 8)) << 40
            | u64::from(self.registers[PGM_LO]) << 8
    }

    pub fn run(&self, memory: &mut dyn Memory, progress: &mut Progress) -> Result<Code> {
        let mut code = Code::new();
        let fresh_lds = garbage_bytes(field(self.registers[PGM_RSRC2], 15, 9) as usize * 512);
        for z in self.groups[2].clone() {
            for y in self.groups[1].clone() {
                for x in self.groups[0].clone() {
                    let mut shared = Shared { memory, lds: fresh_lds.clone() };
                    self.run_group(self.waves([x, y, z]), &mut shared, &mut code, progress)?;
                }
            }
        }
        let forms = code.iter().flatten().flat_map(|instruction| &instruction.forms);
        progress.unverified.extend(forms.flat_map(Form::unverified).map(|form| form.to_string()));
        Ok(code)
    }

    fn run_group(
        &self,
        mut waves: Vec<Wave>,
        shared: &mut Shared,
        code: &mut Code,
        progress: &mut Progress,
    ) -> Result<()> {
        // Starting a wave takes about as long as this many instructions.
        progress.steps += 20 * waves.len() as u64;
        while !waves.is_empty() {
            for wave in &mut waves {
                for _ in 0..STEPS_IN_A_TURN {
                    if wave.state != State::Running {
                        break;
                    }
                    match wave.traced_lane.filter(|_| progress.trace.len() <= trace::MAX_LINES) {
                        Some(lane) => progress.trace.extend(self.trace(lane, wave, shared, code)?),
                        None => drop(self.step(wave, shared, code)?),
                    }
                    progress.steps += 1;
                }
            }
            if progress.steps > progress.max_steps {
                not_run!("a submission of more than {} instructions", progress.max_steps);
            }
            waves.retain(|wave| wave.state != State::Ended);
            if waves.iter().all(|wave| wave.state == State::AtBarrier) {
                waves.iter_mut().for_each(|wave| wave.state = State::Running);
            }
        }
        Ok(())
    }

    /// Runs one instruction, and gives its line of the trace.
    fn trace(
        &self,
        lane: u32,
        wave: &mut Wave,
        shared: &mut Shared,
        code: &mut Code,
    ) -> Result<Option<String>> {
        let (start, before) = (wave.pc, Vec::from_iter(wave.registers(lane)));
        let addresses = (start..).step_by(4).take(self.step(wave, shared, code)? as usize);
        let words: Vec<u32> = addresses.map(|at| shared.memory.word(at)).collect::<Result<_>>()?;
        Ok(trace::line(&words, &before, wave, lane))
    }

    /// Runs one instruction, and gives its length in words.
    fn step(&self, wave: &mut Wave, shared: &mut Shared, code: &mut Code) -> Result<u32> {
        let index = wave.pc.wrapping_sub(self.entry()) / 4;
        if index >= MAX_CODE_WORDS {
            not_run!("a jump out of the shader");
        }
        code.resize_with(code.len().max(index as usize + 1), || None);
        let instruction = match &mut code[index as usize] {
            Some(instruction) => instruction,
            empty => {
                // The driver pads code for the GPU's prefetch, so three words can always be read.
                let [first, second, third] = [0, 4, 8].map(|at| shared.memory.word(wave.pc + at));
                let mut instruction = decode([first?, second?, third?], self.lanes)?;
                self.left_out.iter().for_each(|form| instruction.leave_out(form));
                empty.insert(Box::new(instruction))
            }
        };
        wave.pc += 4 * u64::from(instruction.length);
        execute(instruction, wave, shared).map_err(|stop| match stop {
            Stop::Fault(what) => {
                Stop::Fault(format!("{what} (at byte {:#x} of the shader)", index * 4))
            }
            other => other,
        })?;
        Ok(instruction.length)
    }

    fn waves(&self, group: [u32; 3]) -> Vec<Wave> {
        let [rsrc1, rsrc2] = [self.registers[PGM_RSRC1], self.registers[PGM_RSRC2]];
        let is_last = |axis: usize| group[axis] + 1 == self.groups[axis].end;
        let [width, height, depth] =
            [0, 1, 2].map(|axis| if is_last(axis) { self.last_size } else { self.size }[axis]);
        let threads = width * height * depth;
        let count = threads.div_ceil(self.lanes);
        let vgprs = (field(rsrc1, 0, 6) + 1) * 256 / self.lanes;
        let scratch_bytes =
            u32::from(bit(rsrc2, 0)) * field(self.registers[TMPRING_SIZE], 12, 15) * 256;
        let wave = |index: u32| {
            let mut wave = Wave::new(self.lanes, vgprs, scratch_bytes);
            (wave.pc, wave.mode) = (self.entry(), Mode(field(rsrc1, 12, 8) as u8));
            wave.clamps_nan = bit(rsrc1, 21);

            let user_data = &self.registers[USER_DATA_0..][..field(rsrc2, 1, 5) as usize];
            let ids = (0..3).filter(|&axis| bit(rsrc2, 7 + axis)).map(|axis| group[axis as usize]);
            let group_info = u32::from(index == 0) << 31 | index << 20 | count;
            let values = user_data.iter().copied().chain(ids);
            for (register, value) in (0..).zip(values.chain(bit(rsrc2, 10).then_some(group_info))) {
                wave.set(register, 0, value);
            }

            let active = (threads - index * self.lanes).min(self.lanes);
            wave.set_wide(EXEC, 0, ones(active));
            for lane in 0..active {
                let thread = index * self.lanes + lane;
                let (x, y, z) = (thread % width, thread / width % height, thread / width / height);
                if self.traced == Some([group, [x, y, z]]) {
                    wave.traced_lane = Some(lane);
                }
                let axes = field(rsrc2, 11, 2) + 1;
                wave.set(FIRST_VGPR, lane, field(z << 20 | y << 10 | x, 0, 10 * axes));
            }
            wave
        };
        (0..count).map(wave).collect()
    }
}
