//! Runs the PM4 packets of a submission, as the GPU's command processor does.
//!
//! Each packet is finished before the next starts and there are no caches, so the packets that
//! flush or wait have nothing to do. The driver sets every register anew in each submission.

use std::collections::BTreeSet;

use crate::dispatch::{Dispatch, Progress, Registers};
use crate::memory::Memory;
use crate::{Result, bit, field, not_run, survey};

/// This bounds a chain of command buffers that leads back to itself.
const MAX_COMMAND_BUFFERS: usize = 1 << 16;
/// A NOP whose count field says that it has no body.
const BARE_NOP: u32 = 0xffff_1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CommandBuffer {
    pub address: u64,
    pub words: u32,
}

/// Gives the instruction forms that ran without being verified.
pub fn run(memory: &mut dyn Memory, buffers: &[CommandBuffer]) -> Result<BTreeSet<String>> {
    let mut processor =
        Processor { memory, registers: Registers::default(), progress: Progress::default() };
    let mut stack: Vec<_> = buffers.iter().rev().copied().collect();
    for _ in 0..MAX_COMMAND_BUFFERS {
        let Some(buffer) = stack.pop() else { return Ok(processor.progress.unverified) };
        processor.run_buffer(buffer, &mut stack)?;
    }
    not_run!("a chain of more than {MAX_COMMAND_BUFFERS} command buffers")
}

struct Processor<'a> {
    memory: &'a mut dyn Memory,
    registers: Registers,
    progress: Progress,
}

fn address(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

impl Processor<'_> {
    /// Stops at a packet that names another buffer, and pushes what is left to run.
    fn run_buffer(&mut self, buffer: CommandBuffer, stack: &mut Vec<CommandBuffer>) -> Result<()> {
        let mut bytes = vec![0; buffer.words as usize * 4];
        self.memory.read(buffer.address, &mut bytes)?;
        let words: Vec<u32> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let mut rest = &words[..];
        while let Some((&header, after)) = rest.split_first() {
            let length = if header == BARE_NOP { 0 } else { field(header, 16, 14) as usize + 1 };
            let (3, Some((body, after))) = (header >> 30, after.split_at_checked(length)) else {
                not_run!("the packet header {header:#010x}")
            };
            rest = after;
            match (field(header, 8, 8), body) {
                // INDIRECT_BUFFER, which does not return if it is a chain.
                (0x3f, &[low, high, control]) => {
                    if !bit(control, 20) && !rest.is_empty() {
                        let address = buffer.address + 4 * (words.len() - rest.len()) as u64;
                        stack.push(CommandBuffer { address, words: rest.len() as u32 });
                    }
                    let words = field(control, 0, 20);
                    stack.push(CommandBuffer { address: address(low, high), words });
                    break;
                }
                (opcode, _) => self.run_packet(opcode, body)?,
            }
        }
        Ok(())
    }

    fn run_packet(&mut self, opcode: u32, body: &[u32]) -> Result<()> {
        match (opcode, body) {
            // NOP, CLEAR_STATE and CONTEXT_CONTROL.
            (0x10 | 0x12 | 0x28, _) => {}
            // WAIT_REG_MEM, PFP_SYNC_ME, ACQUIRE_MEM, and an EVENT_WRITE with no address.
            (0x3c | 0x42 | 0x58, _) | (0x46, [_]) => {}
            // An EVENT_WRITE that sets up occlusion queries.
            (0x46, [event, ..]) if field(*event, 0, 6) == 56 => {}
            // Registers that only draws use.
            (0x68 | 0x69 | 0x79 | 0x7a | 0xb8 | 0xb9, _) => {}
            // SET_SH_REG and SET_SH_REG_INDEX.
            (0x76 | 0x9b, [first, values @ ..]) => (field(*first, 0, 16)..)
                .zip(values)
                .for_each(|(register, &value)| self.registers.set(register, value)),
            // SET_SH_REG_PAIRS.
            (0xba, _) => {
                for &[register, value] in body.as_chunks().0 {
                    self.registers.set(register, value);
                }
            }
            // SET_SH_REG_PAIRS_PACKED and SET_SH_REG_PAIRS_PACKED_N.
            (0xbb | 0xbd, [_count, pairs @ ..]) => {
                for &[registers, first, second] in pairs.as_chunks().0 {
                    self.registers.set(registers & 0xffff, first);
                    self.registers.set(registers >> 16, second);
                }
            }
            // WRITE_DATA, to consecutive words of memory.
            (0x37, &[control, low, high, ref data @ ..])
                if matches!(field(control, 8, 4), 2 | 5) && !bit(control, 16) =>
            {
                let bytes: Vec<u8> = data.iter().flat_map(|word| word.to_le_bytes()).collect();
                self.memory.write(address(low, high), &bytes)?;
            }
            // RELEASE_MEM, which writes nothing, one word or two.
            (0x49, &[_, control, low, high, first, second, _]) if control >> 29 <= 2 => {
                let bytes = &address(first, second).to_le_bytes()[..4 * (control >> 29) as usize];
                if !bytes.is_empty() {
                    self.memory.write(address(low, high), bytes)?;
                }
            }
            // DMA_DATA.
            (0x50, &[control, from_low, from_high, to_low, to_high, command]) => {
                let (from, to) = (address(from_low, from_high), address(to_low, to_high));
                self.copy(control, from, to, command)?;
            }
            // DISPATCH_DIRECT.
            (0x15, &[x, y, z, initiator]) => {
                let mut dispatch = Dispatch::new(&self.registers, [x, y, z], initiator)?;
                survey::run_if_asked(&dispatch, self.memory)?;
                dispatch.traced = crate::trace::asked_for();
                dispatch.run(self.memory, &mut self.progress)?;
                crate::report::trace(&std::mem::take(&mut self.progress.trace));
            }
            // The draw packets, and those that set their index buffer and instances.
            (0x13 | 0x24..=0x27 | 0x2a | 0x2c | 0x2d | 0x2f | 0x35 | 0x38, _) => not_run!("a draw"),
            _ => not_run!("the packet {opcode:#04x} with {} words", body.len()),
        }
        Ok(())
    }

    fn copy(&mut self, control: u32, from: u64, to: u64, command: u32) -> Result<()> {
        let length = field(command, 0, 26) as usize;
        let (source, destination) = (field(control, 29, 2), field(control, 20, 2));
        // A copy to nowhere is a prefetch, and an empty one is a wait.
        if destination == 2 || length == 0 {
            return Ok(());
        }
        if source == 1 || destination == 1 || field(command, 26, 4) != 0 {
            not_run!("a copy to or from GDS or a register");
        }
        let mut bytes = vec![0; length];
        if source == 2 {
            bytes.as_chunks_mut().0.fill((from as u32).to_le_bytes());
        } else {
            self.memory.read(from, &mut bytes)?;
        }
        self.memory.write(to, &bytes)
    }
}
