//! Writes a compute shader in which each invocation evaluates expressions on its own row.

use std::collections::{BTreeSet, HashSet};

use spvfuzz_ir::Version;
use spvfuzz_ir::spirv::Capability;
use spvfuzz_job::tools;
use spvfuzz_reference::value::{Number, Scalar, sign_extend};

use super::expression::{Expression, Type, type_name};

pub const GROUP_SIZE: usize = 8;
const EXTENSIONS: [(Capability, &str); 2] = [
    (Capability::DotProduct, "SPV_KHR_integer_dot_product"),
    (Capability::StorageBuffer8BitAccess, "SPV_KHR_8bit_storage"),
];

/// What the whole shader asks of its arithmetic.
#[derive(Clone, Copy, Debug, Default)]
pub struct Controls {
    pub decoration: Option<&'static str>,
    /// An execution mode for 32-bit floats, which is also its capability's name.
    pub mode: Option<Capability>,
}

/// A storage buffer of one type. Slot `s` of row `r` is at index `s * rows + r`.
pub struct Table {
    pub number: Number,
    pub is_output: bool,
    /// For an output, the expression that each slot belongs to; for an input, the input's index.
    pub slots: Vec<usize>,
}

#[derive(Default)]
pub struct Shader {
    pub tables: Vec<Table>,
    rows: usize,
    decoration: Option<&'static str>,
    capabilities: BTreeSet<Capability>,
    names: String,
    annotations: String,
    globals: String,
    body: String,
    declared: HashSet<String>,
    ids: usize,
}

/// Booleans are kept in memory as words.
pub fn stored(number: Number) -> Number {
    if number == Number::Bool { Number::U32 } else { number }
}

/// What a device needs to run an expression.
pub fn capabilities(expression: &Expression) -> BTreeSet<Capability> {
    use Capability::*;
    let for_types = expression.numbers().flat_map(|number| match number {
        Number::Int { width: 8, .. } => vec![Int8, StorageBuffer8BitAccess],
        Number::Int { width: 16, .. } => vec![Int16, StorageBuffer16BitAccess],
        Number::Int { width: 64, .. } => vec![Int64],
        Number::Float { width: 16 } => vec![Float16, StorageBuffer16BitAccess],
        Number::Float { width: 64 } => vec![Float64],
        _ => vec![],
    });
    let is_dot = matches!(expression, Expression::Apply { name, .. }
        if name.contains("SDot") || name.contains("UDot"));
    let dots = [DotProduct, DotProductInputAll, DotProductInput4x8Bit, DotProductInput4x8BitPacked];
    for_types.chain(dots.into_iter().filter(|_| is_dot)).collect()
}

impl Shader {
    /// The shader and its words. Only the result of each expression has a debug name.
    pub fn new(expressions: &[Expression], rows: usize, controls: Controls) -> (Self, Vec<u32>) {
        let mut shader = Self { rows, decoration: controls.decoration, ..Self::default() };
        shader.ty(Type { rows: 3, ..Type::scalar(Number::U32) });
        for (index, expression) in expressions.iter().enumerate() {
            shader.capabilities.extend(capabilities(expression));
            let value = shader.evaluate(expression);
            shader.names += &format!("OpName {value} \"result\"\n");
            match expression.types()[..] {
                [ty] => shader.store(&value, ty, index),
                ref members => shader.store_parts(&value, members.to_vec(), index),
            }
        }
        shader.capabilities.extend(controls.mode);
        let version = Some(Version::from_word(0x1_0400));
        let words = tools::assemble(&shader.text(controls.mode), version).expect("it assembles");
        (shader, words)
    }

    fn text(&self, mode: Option<Capability>) -> String {
        let Self { names, annotations, globals, body, .. } = self;
        let capabilities: String =
            self.capabilities.iter().map(|name| format!("OpCapability {name:?}\n")).collect();
        let mode = mode.map_or(String::new(), |mode| format!("OpExecutionMode %main {mode:?} 32"));
        let tables: String =
            (0..self.tables.len()).map(|table| format!(" %table{table}")).collect();
        let extensions: String = (EXTENSIONS.iter())
            .filter(|(capability, _)| self.capabilities.contains(capability))
            .map(|(_, name)| format!("OpExtension \"{name}\"\n"))
            .collect();
        format!(
            r#"OpCapability Shader
            {capabilities} {extensions}
            %glsl = OpExtInstImport "GLSL.std.450"
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main "main" %invocation {tables}
            OpExecutionMode %main LocalSize {GROUP_SIZE} 1 1
            {mode} {names}
            OpDecorate %invocation BuiltIn GlobalInvocationId
            {annotations} {globals}
            %void = OpTypeVoid
            %signature = OpTypeFunction %void
            %input = OpTypePointer Input %u32x3x1
            %invocation = OpVariable %input Input
            %main = OpFunction %void None %signature
            %start = OpLabel
            %place = OpLoad %u32x3x1 %invocation
            %row = OpCompositeExtract %u32 %place 0
            {body}
            OpReturn
            OpFunctionEnd"#
        )
    }

    fn declare(&mut self, name: String, definition: String) -> String {
        if self.declared.insert(name.clone()) {
            self.globals += &format!("{name} = {definition}\n");
        }
        name
    }

    fn emit(&mut self, instruction: String) -> String {
        self.ids += 1;
        self.body += &format!("%v{} = {instruction}\n", self.ids);
        format!("%v{}", self.ids)
    }

    fn ty(&mut self, ty: Type) -> String {
        let name = type_name(ty.number);
        if let Some((part, count)) = ty.parts() {
            let op = if ty.columns == 1 { "OpTypeVector" } else { "OpTypeMatrix" };
            let definition = format!("{op} {} {count}", self.ty(part));
            return self.declare(format!("%{name}x{}x{}", ty.rows, ty.columns), definition);
        }
        let definition = match ty.number {
            Number::Bool => "OpTypeBool".to_owned(),
            Number::Int { width, signed } => format!("OpTypeInt {width} {}", u8::from(signed)),
            Number::Float { width } => format!("OpTypeFloat {width}"),
        };
        self.declare(format!("%{name}"), definition)
    }

    fn constant(&mut self, number: Number, bits: u64) -> String {
        let ty = self.ty(Type::scalar(number));
        let definition = match number {
            Number::Bool => format!("OpConstant{} {ty}", if bits == 0 { "False" } else { "True" }),
            Number::Int { width, signed: true } => {
                format!("OpConstant {ty} {}", sign_extend(bits, width))
            }
            Number::Int { .. } => format!("OpConstant {ty} {}", Scalar::exact(bits)),
            Number::Float { width: 64 } => {
                format!("OpConstant {ty} !{} !{}", bits as u32, bits >> 32)
            }
            Number::Float { .. } => format!("OpConstant {ty} !{bits}"),
        };
        self.declare(format!("{ty}_{bits:x}"), definition)
    }

    /// A pointer to this row's element of a new slot.
    fn slot(&mut self, number: Number, is_output: bool, owner: usize) -> String {
        let found = self.tables.iter().position(|t| (t.number, t.is_output) == (number, is_output));
        let table = found.unwrap_or_else(|| self.add_table(number, is_output));
        let start = self.constant(Number::U32, (self.tables[table].slots.len() * self.rows) as u64);
        self.tables[table].slots.push(owner);
        let zero = self.constant(Number::U32, 0);
        let index = self.emit(format!("OpIAdd %u32 %row {start}"));
        self.emit(format!("OpAccessChain %element{table} %table{table} {zero} {index}"))
    }

    fn add_table(&mut self, number: Number, is_output: bool) -> usize {
        let (n, ty) = (self.tables.len(), self.ty(Type::scalar(stored(number))));
        self.tables.push(Table { number, is_output, slots: Vec::new() });
        self.annotations += &format!(
            "OpDecorate %array{n} ArrayStride {}\n OpDecorate %block{n} Block
            OpMemberDecorate %block{n} 0 Offset 0
            OpDecorate %table{n} DescriptorSet 0\n OpDecorate %table{n} Binding {n}\n",
            stored(number).width() / 8
        );
        self.globals += &format!(
            "%array{n} = OpTypeRuntimeArray {ty}\n %block{n} = OpTypeStruct %array{n}
            %pointer{n} = OpTypePointer StorageBuffer %block{n}
            %element{n} = OpTypePointer StorageBuffer {ty}
            %table{n} = OpVariable %pointer{n} StorageBuffer\n"
        );
        n
    }

    fn load(&mut self, number: Number, index: usize) -> String {
        let ty = self.ty(Type::scalar(number));
        let name = format!("{ty}_input{index}");
        if self.declared.insert(name.clone()) {
            let pointer = self.slot(number, false, index);
            let instruction = if number == Number::Bool {
                format!("OpINotEqual {ty} {} %u32_0", self.emit(format!("OpLoad %u32 {pointer}")))
            } else {
                format!("OpLoad {ty} {pointer}")
            };
            self.body += &format!("{name} = {instruction}\n");
        }
        name
    }

    fn evaluate(&mut self, expression: &Expression) -> String {
        let (name, types, operands) = match expression {
            &Expression::Input(number, index) => return self.load(number, index),
            &Expression::Constant(number, bits) => return self.constant(number, bits),
            Expression::Apply { name, types, operands } => (name, types, operands),
        };
        let operands: Vec<_> = operands.iter().map(|operand| self.evaluate(operand)).collect();
        let members: Vec<_> = types.iter().map(|&ty| self.ty(ty)).collect();
        let ty = match &members[..] {
            [a, b] => self.declare(format!("{a}_{}", &b[1..]), format!("OpTypeStruct {a} {b}")),
            _ => members.concat(),
        };
        let ((name, literal), operands) =
            (name.split_once(' ').unwrap_or((name, "")), operands.join(" "));
        let value = self.emit(match name.starts_with("Op") {
            true => format!("{name} {ty} {operands} {literal}"),
            false => format!("OpExtInst {ty} %glsl {name} {operands}"),
        });
        if let Some(decoration) = self.decoration.filter(|_| name != "OpCompositeConstruct") {
            self.annotations += &format!("OpDecorate {value} {decoration}\n");
        }
        value
    }

    fn store_parts(&mut self, value: &str, parts: Vec<Type>, owner: usize) {
        for (index, part) in parts.into_iter().enumerate() {
            let instruction = format!("OpCompositeExtract {} {value} {index}", self.ty(part));
            let value = self.emit(instruction);
            self.store(&value, part, owner);
        }
    }

    fn store(&mut self, value: &str, ty: Type, owner: usize) {
        if let Some((part, count)) = ty.parts() {
            return self.store_parts(value, vec![part; count], owner);
        }
        let pointer = self.slot(ty.number, true, owner);
        let value = if ty.number == Number::Bool {
            let one = self.constant(Number::U32, 1);
            self.emit(format!("OpSelect %u32 {value} {one} %u32_0"))
        } else {
            value.to_owned()
        };
        self.body += &format!("OpStore {pointer} {value}\n");
    }
}
