//! The expected, actual and difference images of a mismatch.

use std::io::Cursor;

use image::{ImageFormat, Rgba, RgbaImage};
use spvfuzz_harness::runner::{Oracle, differences};
use spvfuzz_job::picture;
use spvfuzz_store::files::Contents;
use spvfuzz_triage::Witness;

pub(super) const NAMES: [&str; 3] = ["expected", "actual", "difference"];

const WRONG: Rgba<u8> = Rgba([255, 0, 64, 255]);

/// Of the first image that came out wrong, if any did.
pub fn pictures(witness: &Witness) -> Option<Contents> {
    let job = &witness.case.job;
    let mut observed = job.observations().into_iter().zip(witness.actual.as_ref()?).enumerate();
    observed.find_map(|(index, (seen, actual))| {
        let buffer = &job.buffers[seen.buffer];
        let (expected, wrong): (Vec<u8>, Vec<usize>) = match &witness.oracle {
            Oracle::Judged(judgements) => {
                let expected = &judgements.first()?.outputs[index];
                (expected.sample(), expected.mismatches(actual).map(|wrong| wrong.offset).collect())
            }
            Oracle::Baseline(outputs) => {
                let expected = &outputs.first()?[index];
                (
                    expected.to_vec(),
                    differences(buffer, expected, actual).iter().map(|wrong| wrong.0).collect(),
                )
            }
            Oracle::CompileOnly => return None,
        };
        let texel_bytes = buffer.format().filter(|_| !wrong.is_empty())?.texel_bytes();
        let (expected, actual) =
            (picture::pixels(buffer, &expected)?, picture::pixels(buffer, actual)?);
        let difference = highlight(&expected, wrong.iter().map(|offset| offset / texel_bytes));
        NAMES
            .iter()
            .zip([expected, actual, difference])
            .map(|(name, image)| Some((format!("{name}.png"), png(&image)?)))
            .collect()
    })
}

/// A faint grey copy of the image, with the wrong texels in red.
fn highlight(image: &RgbaImage, wrong: impl Iterator<Item = usize>) -> RgbaImage {
    let mut faint = image.clone();
    for Rgba([red, green, blue, alpha]) in faint.pixels_mut() {
        let grey = 176 + ((u16::from(*red) + u16::from(*green) + u16::from(*blue)) / 12) as u8;
        [*red, *green, *blue, *alpha] = [grey, grey, grey, u8::MAX];
    }
    let width = image.width();
    for texel in wrong.map(|texel| texel as u32) {
        if let Some(pixel) = faint.get_pixel_mut_checked(texel % width, texel / width) {
            *pixel = WRONG;
        }
    }
    faint
}

fn png(image: &RgbaImage) -> Option<Vec<u8>> {
    let mut file = Cursor::new(Vec::new());
    image.write_to(&mut file, ImageFormat::Png).ok()?;
    Some(file.into_inner())
}
