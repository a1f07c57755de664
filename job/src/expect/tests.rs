use std::path::Path;

use super::*;
use crate::amber;

fn job(script: &str) -> Job {
    amber::parse(&format!("#!amber\n{script}"), Path::new("test.amber")).unwrap()
}

fn passes(buffers: &str, expectation: &str) -> bool {
    check(&job(&format!("{buffers}\nEXPECT {expectation}")), &Vec::new()).is_empty()
}

#[test]
fn values_are_compared_as_their_type() {
    let buffers = "BUFFER i DATA_TYPE int8 DATA -1 5 END
                   BUFFER u DATA_TYPE uint64 DATA 0xffffffffffffffff END
                   BUFFER v DATA_TYPE vec3<float> DATA 0.1 2 nan 4 5 6 END
                   BUFFER h DATA_TYPE float16 DATA 1.5 END";
    let good = [
        "i IDX 0 EQ 255 5",
        "i IDX 0 LT 0 6",
        "i IDX 1 GE 5",
        "i IDX 1 NE 4",
        "u IDX 0 GT 18446744073709551614",
        "v IDX 0 EQ 0.1 2 NaN 4",
        "v IDX 16 TOLERANCE 0.5 EQ 4.4",
        "v IDX 16 TOLERANCE 10% EQ 4.4",
        "h IDX 0 LE 1.5",
    ];
    let bad = [
        "i IDX 0 GT 0",
        "i IDX 1 EQ 5 0",
        "i IDX 1 LT 5",
        "u IDX 0 EQ 18446744073709551614",
        "v IDX 0 EQ 0.1 2 3",
        "v IDX 4 EQ 2",
        "v IDX 16 TOLERANCE 5% EQ 4.4",
        "v IDX 16 EQ 4.00001",
        "h IDX 0 NE 1.5",
        "i IDX 4000000000 EQ 0",
    ];
    good.iter().for_each(|line| assert!(passes(buffers, line), "{line}"));
    bad.iter().for_each(|line| assert!(!passes(buffers, line), "{line}"));
}

#[test]
fn pixels_are_compared_by_channel() {
    let image = "IMAGE p FORMAT B8G8R8A8_UNORM DIM_2D WIDTH 2 HEIGHT 1 DATA 1 2 3 4 1 2 3 9 END";
    assert!(passes(image, "p IDX 0 0 SIZE 2 1 EQ_RGB 3 2 1"));
    assert!(passes(image, "p IDX 0 0 SIZE 2 1 EQ_RGBA 3 2 1 4 TOLERANCE 0.001 0.001 0.001 0.03"));
    assert!(!passes(image, "p IDX 1 0 SIZE 2 1 EQ_RGB 3 2 1"));
    let failed =
        check(&job(&format!("{image}\nEXPECT p IDX 0 0 SIZE 2 1 EQ_RGBA 3 2 1 4")), &Vec::new());
    let message =
        "line 3: p: at pixel (1, 0): expected (3, 2, 1, 4), got (3, 2, 1, 9) (1 of 2 pixels)";
    assert_eq!(failed[0].to_string(), message);
}

#[test]
fn buffers_are_compared_whole() {
    let buffers = "BUFFER a DATA_TYPE R8G8B8A8_UNORM DATA 0 0 0 0 128 0 0 0 END
                   BUFFER b DATA_TYPE R8G8B8A8_UNORM DATA 128 0 0 0 0 0 0 0 END
                   BUFFER c DATA_TYPE R8G8B8A8_UNORM SIZE 2 FILL 0";
    assert!(passes(buffers, "a EQ_BUFFER a") && !passes(buffers, "a EQ_BUFFER b"));
    assert!(
        passes(buffers, "a RMSE_BUFFER b TOLERANCE 64")
            && !passes(buffers, "a RMSE_BUFFER b TOLERANCE 63.9")
    );
    assert!(passes(buffers, "a EQ_HISTOGRAM_EMD_BUFFER b TOLERANCE 0"));
    assert!(passes(buffers, "a EQ_HISTOGRAM_EMD_BUFFER c TOLERANCE 0.25"));
    assert!(!passes(buffers, "a EQ_HISTOGRAM_EMD_BUFFER c TOLERANCE 0.24"));
}

#[test]
fn each_expectation_sees_its_own_moment_and_its_doubts() {
    let job = job("BUFFER a DATA_TYPE float DATA 7 7 END\nBUFFER b DATA_TYPE float DATA 0 0 END
         EXPECT b IDX 0 EQ 0\nCOPY a TO b
         EXPECT b IDX 0 LT 9\nEXPECT b IDX 0 EQ 7\nEXPECT b IDX 0 EQ 9\nEXPECT b IDX 4 LT 9
         EXPECT b EQ_BUFFER a\nEXPECT b RMSE_BUFFER a TOLERANCE 5");
    let outputs = vec![job.buffers[0].bytes.clone()];
    let lines = |list: &[Failed]| list.iter().map(|failed| failed.line).collect::<Vec<_>>();
    assert_eq!(lines(&check(&job, &outputs)), [8]);
    let ranged = Doubt { bytes: 0..4, bounds: Some(Bounds::Float { low: 6.0, high: 8.0 }) };
    let verdicts =
        check_with_doubts(&job, &outputs, &[vec![ranged, Doubt { bytes: 5..6, bounds: None }]]);
    assert_eq!(
        (lines(&verdicts.failed), lines(&verdicts.undecided)),
        (vec![8], vec![7, 9, 10, 11])
    );
}
