//! What a buffer may hold while a job runs.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use spvfuzz_job::{Bytes, Job};

use super::Actor;
use crate::Refusal;
use crate::paged::Paged;
use crate::program::unsupported;
use crate::value::{AddressPart, FloatRange, IntRange, Number, Scalar};
use crate::verdict::{Allowed, Cell, Expected, Field, Image, Mark};

const BYTE: Number = Number::Int { width: 8, signed: false };

const ADDRESS: Number = Number::Int { width: 64, signed: false };

#[derive(Clone)]
pub struct Buffer {
    image: Image,
    /// The loose values but for those that are merely unknown, by offset.
    notes: FxHashMap<usize, (Scalar, Number)>,
    /// The addresses that it started with: where each is, and the buffer and offset that it names.
    addresses: Vec<(usize, usize, u64)>,
}

/// The smallest float that is not a denormal.
fn least_normal(width: u32) -> f64 {
    match width {
        16 => half::f16::MIN_POSITIVE.into(),
        32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    }
}

/// Whether even a plain store need not keep these bits: a zero, a denormal or a NaN.
fn is_fragile(value: Scalar, ty: Number) -> bool {
    let Number::Float { width } = ty else { return false };
    let range = value.float(width);
    range.nan || range.min_abs() < least_normal(width)
}

/// The values of a scalar, as a device's result is compared with them.
pub fn allowed(value: Scalar, ty: Number) -> Allowed {
    let width = ty.width();
    if let Some(bits) = value.bits() {
        Allowed::Exact(bits)
    } else if ty == Number::Bool {
        Allowed::Any
    } else if matches!(ty, Number::Float { .. }) || value.is_whole_float(width) {
        let FloatRange { low, high, nan } = value.float(width);
        Allowed::Float { low, high, nan }.simplified(width as u8)
    } else {
        let ((low, high), (least, most)) = (value.int(width).unsigned(), value.int(width).signed());
        let is_signed = matches!(ty, Number::Int { signed: true, .. });
        let range = if (most.abs_diff(least), !is_signed) < (high - low, is_signed) {
            Allowed::Signed { low: least, high: most }
        } else {
            Allowed::Unsigned { low, high }
        };
        range.simplified(width as u8)
    }
}

/// What is asked of a stored value.
fn fields(value: Scalar, ty: Number) -> SmallVec<[Field; 4]> {
    let width = ty.width();
    let whole = |allowed| smallvec![Field { shift: 0, bits: width as u8, allowed }];
    if let Some(fields) = value.fields() {
        let field = |(shift, range): (u32, IntRange)| {
            let ((low, high), (least, most)) = (range.unsigned(), range.signed());
            let allowed = match most.abs_diff(least) < high - low {
                true => Allowed::Signed { low: least, high: most },
                false => Allowed::Unsigned { low, high },
            };
            Field { shift: shift as u8, bits: range.width() as u8, allowed }
        };
        return fields.map(field).collect();
    }
    if is_fragile(value, ty) {
        let range = value.float(width);
        let may_flush = range.low <= range.high && range.min_abs() < least_normal(width);
        let FloatRange { low, high, nan } =
            if may_flush { range.join(FloatRange::point(0.0)) } else { range };
        return whole(Allowed::Float { low, high, nan });
    }
    // Packed colours are known byte by byte, which one range would lose.
    let bytes = || (0..width).step_by(8).map(|shift| (shift, value.extract(width, shift, 8)));
    let count = |(low, high): (i128, i128)| high - low + 1;
    let by_bytes = || bytes().map(|(_, byte)| count(byte.int(8).modular())).product::<i128>();
    let range = allowed(value, ty);
    let is_integer = !matches!(range, Allowed::Exact(_) | Allowed::Float { .. });
    if !is_integer || by_bytes() >= count(value.int(width).modular()) {
        return whole(range);
    }
    let field = |(shift, byte)| Field { shift: shift as u8, bits: 8, allowed: allowed(byte, BYTE) };
    bytes().map(field).collect()
}

impl Buffer {
    pub fn new(bytes: &Bytes) -> Self {
        let image = Image { bytes: bytes.clone(), cells: Paged::default() };
        Self { image, notes: FxHashMap::default(), addresses: Vec::new() }
    }

    /// One of a job's buffers as it starts.
    pub fn of_job(job: &Job, input: usize, index: usize) -> Self {
        let bytes = job.initial_bytes(input, index);
        let mut buffer = Self::new(bytes);
        for address in job.addresses().filter(|address| address.holder == index) {
            if let Some(offset) = address.field().read(bytes) {
                let value = Scalar::address(address.target, AddressPart::Whole(offset));
                buffer.write(address.offset, ADDRESS, value, 0);
                buffer.addresses.push((address.offset, address.target, offset));
            }
        }
        buffer
    }

    /// Takes the contents of a buffer of the same size.
    pub fn copy_from(&mut self, other: Self) {
        (self.image, self.notes) = (other.image, other.notes);
    }

    pub fn len(&self) -> usize {
        self.image.bytes.len()
    }

    pub fn is_written(&self, offset: usize, size: usize) -> bool {
        (offset..offset + size).all(|at| self.image.cells[at].writer != 0)
    }

    /// The value of `size` bytes, from 1 to 8, which must be within the buffer.
    #[inline]
    pub fn read(&self, offset: usize, size: usize) -> Scalar {
        let place = offset..offset + size;
        if self.image.cells.is_blank() || place.clone().all(|at| self.image.cells[at].loose == 0) {
            let bytes = self.image.bytes[place].iter().rev();
            return Scalar::exact(bytes.fold(0, |value, &byte| value << 8 | u64::from(byte)));
        }
        match self.notes.get(&offset) {
            Some(&(value, ty)) if ty.width() as usize == size * 8 => value,
            _ => {
                let bytes: SmallVec<[Scalar; 8]> = place.map(|at| self.byte(at)).collect();
                Scalar::concat(&bytes, 8)
            }
        }
    }

    fn byte(&self, offset: usize) -> Scalar {
        if self.image.cells[offset].loose == 0 {
            return Scalar::exact(self.image.bytes[offset].into());
        }
        let start = self.image.start_of(offset);
        let shift = (offset - start) as u32 * 8;
        self.notes
            .get(&start)
            .map_or(Scalar::ANY, |(value, ty)| value.extract(ty.width(), shift, 8))
    }

    /// Stores a number, which must be within the buffer.
    pub fn write(&mut self, offset: usize, ty: Number, value: Scalar, writer: Actor) {
        let end = offset + ty.width() as usize / 8;
        self.split_at(offset);
        self.split_at(end);
        for at in offset..end {
            if matches!(self.image.cells[at], Cell { loose: 1.., mark: Mark::First, .. }) {
                self.notes.remove(&at);
            }
        }
        self.put(offset, ty, value, writer);
    }

    fn put(&mut self, offset: usize, ty: Number, value: Scalar, writer: Actor) {
        let place = offset..offset + ty.width() as usize / 8;
        let bits = value.bits().unwrap_or(0);
        let is_plain = value == Scalar::exact(bits) && !is_fragile(value, ty);
        if !is_plain && value != Scalar::ANY {
            self.notes.insert(offset, (value, ty));
        }
        let bytes = &mut self.image.bytes[..];
        for (at, byte) in place.zip(bits.to_le_bytes()) {
            let mark = if at == offset { Mark::First } else { Mark::Later };
            let loose = if is_plain { 0 } else { u8::MAX };
            (bytes[at], self.image.cells[at]) = (byte, Cell { loose, mark, writer });
        }
    }

    /// Breaks a value that spans this boundary into its bytes.
    fn split_at(&mut self, boundary: usize) {
        if self.image.cells[boundary].mark != Mark::Later {
            return;
        }
        let start = self.image.start_of(boundary);
        let later = (start + 1..).take_while(|&at| self.image.cells[at].mark == Mark::Later);
        let place = start..=start + later.count();
        let bytes: SmallVec<[Scalar; 8]> = place.map(|at| self.byte(at)).collect();
        let writer = self.image.cells[start].writer;
        self.notes.remove(&start);
        for (at, byte) in (start..).zip(bytes) {
            self.put(at, BYTE, byte, writer);
        }
    }

    /// Allows also for what another run left in this buffer, and says whether that widened a value.
    /// `own_actor` translates that run's writers.
    pub fn join(&mut self, other: &Self, own_actor: impl Fn(Actor) -> Actor) -> bool {
        let mut has_widened = false;
        for (start, size) in self.written_values().into_iter().chain(other.written_values()) {
            let (own, theirs) = (self.read(start, size), other.read(start, size));
            if own == theirs {
                continue;
            }
            let noted = [&*self, other].map(|it| it.notes.get(&start).map(|note| note.1));
            let ty = noted.into_iter().flatten().find(|ty| ty.width() as usize == size * 8);
            let ty = ty.unwrap_or(Number::Int { width: size as u32 * 8, signed: false });
            let writer =
                self.image.cells[start].writer.max(own_actor(other.image.cells[start].writer));
            self.write(start, ty, own.join_as(theirs, ty), writer);
            has_widened = true;
        }
        has_widened
    }

    /// The offset and size of each value that was written.
    fn written_values(&self) -> Vec<(usize, usize)> {
        let cells = &self.image.cells;
        let size = |start: usize| {
            1 + (start + 1..).take_while(|&at| cells[at].mark == Mark::Later).count()
        };
        let starts = cells.touched().filter(|(_, cell)| cell.mark == Mark::First);
        starts.map(|(start, _)| (start, size(start))).collect()
    }

    /// What a device may give for this buffer.
    pub fn expected(&self) -> Result<Expected, Refusal> {
        let mut own = self.clone();
        // Whoever runs the job turns an address that is still in its place back into its offset.
        for &(at, target, offset) in &self.addresses {
            if own.read(at, 8) == Scalar::address(target, AddressPart::Whole(offset)) {
                own.write(at, ADDRESS, Scalar::exact(offset), self.image.cells[at].writer);
            }
        }
        let Self { image, notes, .. } = own;
        if notes.values().any(|(value, _)| value.depends_on_placement()) {
            return Err(unsupported("an output that depends on where a buffer lies"));
        }
        let each = |(&offset, &(value, ty)): (&usize, &(Scalar, Number))| {
            fields(value, ty).into_iter().map(move |field| (offset, field))
        };
        Ok(Expected::new(image, notes.iter().filter(|note| !note.1.0.is_any()).flat_map(each)))
    }
}
