//! Applies one decoded instruction to a wave.

mod alu;
mod matrix;
mod memory;

use crate::instruction::{Condition, Instruction, Kind};
use crate::memory::Memory;
use crate::waits::Queue;
use crate::wave::{State, Wave};
use crate::{Result, Stop};

/// What the waves of a workgroup have in common.
pub struct Shared<'a> {
    pub memory: &'a mut dyn Memory,
    pub lds: Vec<u8>,
}

/// The wave's program counter is already past the instruction.
pub fn execute(instruction: &Instruction, wave: &mut Wave, shared: &mut Shared) -> Result<()> {
    if !wave.outstanding.is_empty() {
        check_waits(instruction, wave)?;
    }
    match &instruction.kind {
        Kind::Nothing => {}
        Kind::Scalar(parts) => alu::run(parts, 1, wave)?,
        Kind::Vector { parts, shuffle } => {
            let lanes = match shuffle {
                Some(shuffle) => alu::shuffle(shuffle, wave),
                None => wave.exec(),
            };
            alu::run(parts, lanes, wave)?;
            if instruction.uses_lds_queue() {
                let span = parts[0].result.map_or(0..0, |result| result.span(0));
                wave.outstanding.issue(Queue::Lds, span, lanes);
            }
        }
        Kind::ReadLane { result, source, lane } => {
            let lane = lane.map_or(wave.exec().trailing_zeros(), |lane| wave.read(&lane, 0) as u32);
            wave.write(result, 0, wave.read(source, lane % wave.lanes));
        }
        Kind::WriteLane { result, source, lane } => {
            wave.write(result, wave.read(lane, 0) as u32 % wave.lanes, wave.read(source, 0));
        }
        Kind::Matrix(product) => matrix::run(product, wave)?,
        Kind::Memory(accesses) => memory::run(accesses, wave, shared)?,
        &Kind::Branch { condition, words } => {
            let is_taken = match condition {
                Condition::Always => true,
                Condition::Scc(value) => wave.scc == value,
                Condition::Any(register, value) => (wave.mask(register) != 0) == value,
            };
            wave.pc = wave.pc.wrapping_add_signed(if is_taken { 4 * words } else { 0 });
        }
        Kind::GetPc(result) => wave.write(result, 0, wave.pc),
        Kind::SetPc(target) => wave.pc = wave.read(target, 0) & crate::memory::ADDRESS_MASK,
        Kind::SetMode { mask, value } => wave.mode.0 = wave.mode.0 & !mask | value,
        Kind::Wait { vmcnt, lgkmcnt } => {
            vmcnt.iter().for_each(|&count| wave.outstanding.wait_vmcnt(count));
            lgkmcnt.iter().for_each(|&count| wave.outstanding.wait_lgkmcnt(count));
        }
        Kind::Barrier => wave.state = State::AtBarrier,
        Kind::End => wave.state = State::Ended,
    }
    Ok(())
}

fn check_waits(instruction: &Instruction, wave: &Wave) -> Result<()> {
    let is_scalar = match &instruction.kind {
        Kind::Memory(accesses) => accesses[0].result().is_some_and(|result| result.is_scalar()),
        kind => matches!(kind, Kind::Scalar(_)),
    };
    let (lanes, mut conflict) = (if is_scalar { u64::MAX } else { wave.exec() }, None);
    instruction.visit_registers(wave.lanes, |span| {
        conflict = conflict.take().or_else(|| wave.outstanding.conflict(&span, lanes));
    });
    conflict.map_or(Ok(()), |register| {
        let user = instruction.forms[0].name;
        Err(Stop::Fault(format!(
            "a missing s_waitcnt: {user} uses {register} while it is being loaded"
        )))
    })
}
