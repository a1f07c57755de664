//! Small shaders, assembled by hand. Each leaves a value in `v1`, which is then stored for each thread.

use std::collections::BTreeSet;

use crate::dispatch::{Dispatch, Progress, Registers};
use crate::memory::{Memory, Overlay, PAGE_BYTES};
use crate::packets::{self, CommandBuffer};
use crate::{Result, Stop, survey};

const CODE: u64 = 0x1000;
const DATA: u64 = 0x2000;
const V0: u32 = 256;
const V1: u32 = 257;
const V2: u32 = 258;
const WAIT_FOR_ALL: u32 = 0xbf89_0000;
const BARRIER: u32 = 0xbfbd_0000;

fn inline(value: u32) -> u32 {
    128 + value
}

fn mov(result: u32, source: u32) -> u32 {
    0x7e00_0200 | result << 17 | source
}

fn vop2(opcode: u32, result: u32, first: u32, second: u32) -> u32 {
    opcode << 25 | result << 17 | second << 9 | first
}

fn vop3(opcode: u32, result: u32, [a, b, c]: [u32; 3]) -> [u32; 2] {
    [0xd400_0000 | opcode << 16 | result, c << 18 | b << 9 | a]
}

fn memory_with(words: &[u32]) -> Overlay<'static> {
    let pages = (CODE..DATA + 0x1000).step_by(PAGE_BYTES).map(|start| (start, [0; PAGE_BYTES]));
    let mut memory = Overlay::of(pages.collect());
    memory.write(CODE, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()))).unwrap();
    memory
}

/// Calls `run` with a dispatch of one workgroup, whose `s[0:1]` points to the data.
fn with_dispatch<T>(
    body: &[u32],
    (threads, lanes): (u32, u32),
    run: impl FnOnce(&Dispatch, &mut Overlay) -> Result<T>,
) -> Result<T> {
    // v_lshlrev_b32 v7, 2, v0; global_store_b32 v7, v1, s[0:1]; s_endpgm
    let end = [vop2(0x18, 7, inline(2), 0), 0xdc6a_0000, 0x0000_0107, 0xbfb0_0000];
    let mut registers = Registers::default();
    let (rsrc1, rsrc2) = (0x002c_0007, 1 << 15 | 2 << 1);
    let values =
        [(7, threads), (8, 1), (9, 1), (0xc, CODE as u32 >> 8), (0x12, rsrc1), (0x13, rsrc2)];
    for (register, value) in values.into_iter().chain([(0x40, DATA as u32)]) {
        registers.set(0x200 + register, value);
    }
    let dispatch = Dispatch::new(&registers, [1; 3], u32::from(lanes == 32) << 15 | 1)?;
    run(&dispatch, &mut memory_with(&[body, &end].concat()))
}

/// The value of each thread, and the forms that are not verified.
fn run(body: &[u32], threads: u32, lanes: u32) -> Result<(Vec<u32>, BTreeSet<String>)> {
    with_dispatch(body, (threads, lanes), |dispatch, memory| {
        let mut progress = Progress { max_steps: 10_000, ..Progress::default() };
        dispatch.run(memory, &mut progress)?;
        let values = (0..threads).map(|thread| memory.word(DATA + 4 * u64::from(thread)));
        Ok((values.collect::<Result<_>>()?, progress.unverified))
    })
}

fn values(body: &[u32], threads: u32, lanes: u32) -> Vec<u32> {
    run(body, threads, lanes).unwrap().0
}

#[test]
fn a_trace_has_what_each_instruction_changes_in_one_invocation() {
    let body = [mov(1, V0), mov(1, V0)];
    let trace = with_dispatch(&body, (40, 32), |dispatch, memory| {
        let (mut dispatch, mut progress) = (dispatch.clone(), Progress::default());
        dispatch.traced = Some([[0; 3], [35, 0, 0]]);
        dispatch.run(memory, &mut progress).map(|_| progress.trace)
    });
    assert_eq!(trace.unwrap(), ["7e020300: v1 = 0x23", "300e0082: v7 = 0x8c"]);
}

#[test]
fn each_thread_of_a_partial_wave_gets_its_id() {
    for lanes in [32, 64] {
        assert_eq!(values(&[vop2(0x25, 1, inline(5), 0)], 70, lanes), Vec::from_iter(5..75));
    }
}

#[test]
fn registers_and_lds_start_with_garbage() {
    // ds_load_b32 v1, v0
    for body in [&[][..], &[mov(1, 20)], &[0xd8d8_0000, 0x0100_0000, WAIT_FOR_ALL]] {
        assert!(values(body, 4, 32).iter().all(|&value| value > 0xffff));
    }
}

#[test]
fn a_barrier_lets_a_wave_read_what_a_later_one_stores() {
    // Thread i stores i in word i of LDS, and loads word i ^ 32.
    let store = [vop2(0x18, 2, inline(2), 0), 0xd834_0000, 0x0000_0002, WAIT_FOR_ALL];
    let load = [vop2(0x1d, 2, 255, 2), 128, 0xd8d8_0000, 0x0100_0002, WAIT_FOR_ALL];
    let expected = Vec::from_iter((0..64).map(|thread| thread ^ 32));
    assert_eq!(values(&[&store[..], &[BARRIER], &load].concat(), 64, 32), expected);
    assert_ne!(values(&[&store[..], &load].concat(), 64, 32), expected);
}

#[test]
fn dpp_leaves_a_lane_without_a_source_alone_unless_told_to_zero_it() {
    // v_mov_b32 v1, v0 row_shr:2, without and with bound_ctrl
    for (word, edge) in [(0xff01_1200, 9), (0xff09_1200, 0)] {
        let expected =
            Vec::from_iter((0..20).map(|lane| if lane % 16 < 2 { edge } else { lane - 2 }));
        assert_eq!(values(&[mov(1, inline(9)), mov(1, 250), word], 20, 32), expected);
    }
}

#[test]
fn both_parts_of_a_dual_instruction_read_before_either_writes() {
    // v_dual_mov_b32 v2, v1 :: v_dual_mov_b32 v1, v2
    let body = [mov(1, inline(1)), mov(2, inline(2)), 0xca10_0000 | V1, 0x0200_0000 | V2];
    assert_eq!(values(&body, 1, 32), [2]);
}

#[test]
fn the_float_mode_decides_rounding_and_denormals() {
    // v_cvt_f32_u32 v1, 0xffffffff, in the starting mode and after s_round_mode 3
    let convert = 0x7e02_0c00 | 193;
    assert_eq!(values(&[convert], 1, 32), [0x4f80_0000]);
    assert_eq!(values(&[0xbf91_0003, convert], 1, 32), [0x4f7f_ffff]);
    // v_add_f32 v1 of two denormals, in the starting mode and after s_denorm_mode 15
    let [first, second] = vop3(0x103, 1, [inline(1), inline(2), 0]);
    assert_eq!(values(&[first, second], 1, 32), [0]);
    assert_eq!(values(&[0xbf92_000f, first, second], 1, 32), [3]);
}

#[test]
fn a_register_may_be_used_only_after_its_own_load_has_been_waited_for() {
    // global_load_b32 into v2 and then v3, and s_waitcnt vmcnt(1)
    let loads = [0xdc52_0000, 0x0200_0000, 0xdc52_0000, 0x0300_0000, 0xbf89_07f7];
    assert!(run(&[&loads[..], &[mov(1, V2)]].concat(), 1, 32).is_ok());
    let Err(Stop::Fault(what)) = run(&[&loads[..], &[mov(1, V2 + 1)]].concat(), 1, 32) else {
        panic!()
    };
    assert!(what.contains("v_mov_b32 uses v3") && what.contains("0x14"), "{what}");
}

#[test]
fn scalar_loads_are_finished_only_by_a_wait_for_zero() {
    // s_load_b32 into s4 and then s5, and s_waitcnt lgkmcnt(count)
    let body = |count: u32| {
        [0xf400_0100, 0xf800_0000, 0xf400_0140, 0xf800_0000, 0xbf89_fc07 | count << 4, mov(1, 4)]
    };
    assert!(run(&body(0), 1, 32).is_ok());
    assert!(matches!(run(&body(1), 1, 32), Err(Stop::Fault(_))));
}

#[test]
fn what_is_not_modelled_is_not_run() {
    let [add, operands] = vop3(0x125, 1, [V0, V0, 0]);
    for (body, reason) in [
        (&vop3(0x218, 1, [V0; 3])[..], "the vector opcode 0x218"),
        (&[add, operands | 1 << 29], "v_add_nc_u32 with a modifier"),
        (&[add, operands | 1 << 27], "v_add_nc_u32 with an output modifier"),
        (&[0xf000_0000, 0], "an image access"),
        (&[0xbfa0_ffff], "more than 10000 instructions"),
        (&[0xbe80_0080], "unmapped memory"),
    ] {
        let outcome = run(body, 1, 32);
        assert!(matches!(&outcome, Err(Stop::NotRun(why)) if why.contains(reason)), "{outcome:?}");
    }
    for (words, reason) in
        [([0xc001_2d00, 3, 2], "a draw"), ([0xc001_ee00, 0, 0], "the packet 0xee")]
    {
        let outcome =
            packets::run(&mut memory_with(&words), &[CommandBuffer { address: CODE, words: 3 }]);
        assert!(matches!(&outcome, Err(Stop::NotRun(why)) if why.contains(reason)), "{outcome:?}");
    }
}

#[test]
fn a_form_that_rests_on_the_manual_alone_is_reported() {
    // v_dot4_u32_u8 v1, 3, 2, 0, and the same with op_sel on the second constant
    let plain = [0xcc17_4001, 3 << 27 | inline(0) << 18 | inline(2) << 9 | inline(3)];
    assert_eq!(values(&plain, 1, 32), [6]);
    let (_, unverified) = run(&[plain[0] | 1 << 12, plain[1] & !(1 << 28)], 1, 32).unwrap();
    let added = unverified.difference(&run(&plain, 1, 32).unwrap().1).cloned().collect::<Vec<_>>();
    assert_eq!(added, ["v_dot4_u32_u8 inline-opsel"]);
}

#[test]
fn a_survey_counts_only_the_forms_that_reach_an_output() {
    // The result of v_and_b32 is overwritten by that of v_or_b32.
    let body = [vop2(0x1b, 1, inline(1), 0), vop2(0x1c, 1, inline(8), 0)];
    let survey =
        |dispatch: &Dispatch, memory: &mut Overlay| survey::observed(dispatch, memory, |_, _| true);
    let (_, forms) = with_dispatch(&body, (4, 32), survey).unwrap();
    let names = Vec::from_iter(forms.iter().map(ToString::to_string));
    assert!(names.contains(&"v_or_b32 inline".to_owned()), "{names:?}");
    assert!(!names.iter().any(|name| name.starts_with("v_and_b32")), "{names:?}");
}
