//! The scalar ALU and program control: SOP1, SOP2, SOPC, SOPK and SOPP.

use super::Decoder;
use crate::instruction::{Alu, Condition, EXEC, Kind, NULL, Operand, Place, VCC};
use crate::operations::scalar::{INDEX, SOP1, SOP2, SOPC, SOPK};
use crate::operations::{self, Class, Origin, Rule, U64};
use crate::{Result, field, not_run, sign_extend};

const DEALLOCATE_VGPRS: u32 = 3;

impl Decoder {
    pub(super) fn scalar(&mut self) -> Result<Kind> {
        let word = self.words[0];
        let code = match field(word, 23, 7) {
            0x7f => return self.control(field(word, 16, 7), field(word, 0, 16)),
            0x7e => SOPC + field(word, 16, 7),
            0x7d => SOP1 + field(word, 8, 8),
            opcode @ 0x60.. => SOPK + opcode - 0x60,
            opcode => SOP2 + opcode,
        };
        let (result, immediate) = (field(word, 16, 7), field(word, 0, 16));
        Ok(match code {
            0x147 => {
                self.begin("s_getpc_b64");
                Kind::GetPc(self.register(result, U64)?)
            }
            0x148 => {
                self.begin("s_setpc_b64");
                Kind::SetPc(self.register(field(word, 0, 8), U64)?)
            }
            0x318 => self.hint("s_waitcnt_vscnt"),
            0x319 if result == NULL => self.wait("s_waitcnt_vmcnt", Some(immediate), None),
            0x31b if result == NULL => self.wait("s_waitcnt_lgkmcnt", None, Some(immediate)),
            _ => Kind::Scalar(self.scalar_alu(code)?),
        })
    }

    fn scalar_alu(&mut self, code: u32) -> Result<Vec<Alu>> {
        let Some(operation) = INDEX.get(code) else { not_run!("the scalar opcode {code:#x}") };
        self.begin(operation.name);
        let word = self.words[0];
        let (destination, mut next_field) = (field(word, 16, 7), 0);
        let mut sources = Vec::new();
        for &ty in operation.sources {
            sources.push(match (Self::implied(operation, ty), ty.origin) {
                (Some(implied), _) => implied,
                (_, Origin::Result) => self.register(destination, ty)?,
                (_, Origin::Immediate) => Operand::new(Place::Constant(word.into()), ty),
                _ => {
                    next_field += 8;
                    self.source(field(word, next_field - 8, 8), ty)?
                }
            });
        }
        let ty = operation.result;
        let result =
            (ty.class != Class::Mask).then(|| self.register(destination, ty)).transpose()?;
        let flag =
            (operation.rule != Rule::Plain).then(|| Operand::new(Place::Scc, operations::SCC));
        let exec = Operand::register(EXEC, ty);
        let other = match (operation.rule, INDEX.get(SOP1 + ty.bits / 64)) {
            (Rule::SaveExec, Some(copy)) => Alu::new(copy, vec![exec], result),
            (Rule::WriteExec, _) => Alu::new(operation, sources.clone(), result),
            _ => return Ok(vec![Alu { flag, ..Alu::new(operation, sources, result) }]),
        };
        Ok(vec![Alu { flag, ..Alu::new(operation, sources, Some(exec)) }, other])
    }

    fn wait(&mut self, name: &'static str, vmcnt: Option<u32>, lgkmcnt: Option<u32>) -> Kind {
        self.hint(name);
        Kind::Wait { vmcnt, lgkmcnt }
    }

    fn control(&mut self, opcode: u32, immediate: u32) -> Result<Kind> {
        let branch = |condition| Kind::Branch { condition, words: sign_extend(immediate, 16) };
        let nibble = field(immediate, 0, 4) as u8;
        let (name, kind) = match opcode {
            0x00 => return Ok(self.hint("s_nop")),
            0x03 => return Ok(self.hint("s_sleep")),
            0x04 => return Ok(self.hint("s_set_inst_prefetch_distance")),
            0x05 => return Ok(self.hint("s_clause")),
            0x07 => return Ok(self.hint("s_delay_alu")),
            0x08 => return Ok(self.hint("s_waitcnt_depctr")),
            0x35 => return Ok(self.hint("s_setprio")),
            0x36 if immediate == DEALLOCATE_VGPRS => return Ok(self.hint("s_sendmsg")),
            0x09 => {
                let (vmcnt, lgkmcnt) = (field(immediate, 10, 6), field(immediate, 4, 6));
                return Ok(self.wait("s_waitcnt", Some(vmcnt), Some(lgkmcnt)));
            }
            0x11 => ("s_round_mode", Kind::SetMode { mask: 0x0f, value: nibble }),
            0x12 => ("s_denorm_mode", Kind::SetMode { mask: 0xf0, value: nibble << 4 }),
            0x20 => ("s_branch", branch(Condition::Always)),
            0x21 => ("s_cbranch_scc0", branch(Condition::Scc(false))),
            0x22 => ("s_cbranch_scc1", branch(Condition::Scc(true))),
            0x23 => ("s_cbranch_vccz", branch(Condition::Any(VCC, false))),
            0x24 => ("s_cbranch_vccnz", branch(Condition::Any(VCC, true))),
            0x25 => ("s_cbranch_execz", branch(Condition::Any(EXEC, false))),
            0x26 => ("s_cbranch_execnz", branch(Condition::Any(EXEC, true))),
            0x30 => ("s_endpgm", Kind::End),
            0x3d => ("s_barrier", Kind::Barrier),
            _ => not_run!("the control opcode {opcode:#x} with the operand {immediate:#x}"),
        };
        self.begin(name);
        Ok(kind)
    }
}
