//! `kind = "kernel"`: a case's buffers and launches.

use std::path::Path;

use gfxmatrix_kernel_suite::{
    Argument, Block, Buffer, ByTarget, Data, Element, Number, Oracle, Script, Step, file,
};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Body, cases};
use crate::document::{Node, Result, Value};
use crate::globs::target_pattern;
use crate::suggest::advice;
use crate::values::{At, Count, List, Name, Readable, Real, Table, Time, Word, readable};

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "KernelCase")]
pub(super) struct CaseKeys {
    name: At<Name>,
    timeout: Option<Time>,
    #[serde(default)]
    buffers: Table<BufferKeys>,
    launch: List<At<LaunchKeys>>,
}

#[derive(Deserialize, JsonSchema)]
struct BufferKeys {
    r#type: Option<Word<Element>>,
    count: Option<Count<1, { 1 << 28 }>>,
    /// Values, a file, "index" or "random".
    data: Option<Contents>,
    seed: Option<Real>,
    /// As `data`, or "agree".
    expect: Option<Contents>,
    #[schemars(range(min = 0))]
    tolerance: Option<At<Real>>,
}

/// It is read once the buffer's type is known.
struct Contents(Node);
readable!(for Contents, |node| Ok(Contents(node.clone())), {
    "anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "number"}, "minItems": 1}]
});

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("oneOf" = [{"required": ["block"]}, {"required": ["waves"]}]))]
struct LaunchKeys {
    /// Its symbol, or a glob that matches one.
    kernel: Name,
    grid: PerTarget<Extent>,
    block: Option<PerTarget<Extent>>,
    /// In place of `block`: this many of the target's waves.
    waves: Option<PerTarget<Count<1, 1024>>>,
    /// Bytes of dynamic LDS.
    lds: Option<PerTarget<Count<0>>>,
    /// Names of buffers, and typed values such as { i32 = 64 }.
    #[serde(default)]
    arguments: Vec<WrittenArgument>,
}

/// One value, or a table of them by globs for targets.
struct PerTarget<T>(Vec<(String, T)>);
readable!(<T: Readable> for PerTarget<T>, |node| {
    if !node.is_table() {
        return Ok(PerTarget(vec![("*".to_owned(), node.read()?)]));
    }
    Ok(PerTarget(node.read::<Table<T>>()?.0.into_iter().map(|(key, value)| (target_pattern(&key), value)).collect()))
}, |generator| schemars::json_schema!({"anyOf": [T::json_schema(generator), <Table<T>>::json_schema(generator)]}));

impl<T> PerTarget<T> {
    fn map<U>(&self, convert: impl Fn(&T) -> U) -> ByTarget<U> {
        ByTarget(self.0.iter().map(|(glob, value)| (glob.clone(), convert(value))).collect())
    }
}

struct Extent([u32; 3]);
readable!(for Extent, |node| {
    let mut extent = [1; 3];
    for (axis, item) in node.read::<List<At<Count>>>()?.0.iter().enumerate() {
        *extent.get_mut(axis).ok_or_else(|| item.node.error("there are only three axes"))? = item.0;
    }
    Ok(Extent(extent))
}, {"type": "array", "items": {"type": "integer", "minimum": 1}, "minItems": 1, "maxItems": 3});

struct WrittenArgument(Node);
readable!(for WrittenArgument, |node| Ok(WrittenArgument(node.clone())), |generator| schemars::json_schema!({
    "anyOf": [{"type": "string"}, <Table<f64, Word<Element>>>::json_schema(generator)], "minProperties": 1, "maxProperties": 1
}));

/// Files are relative to `folder`.
pub(super) fn read(case: &Node, folder: &Path) -> Result<(cases::CaseKeys, Body)> {
    let CaseKeys { name, timeout, buffers, launch } = case.read()?;
    let buffers: Vec<_> = buffers.0.iter().map(|(name, keys)| keys.buffer(name, folder)).try_collect()?;
    let steps = launch.0.iter().map(|keys| keys.step(&keys.node, &buffers)).try_collect()?;
    if buffers.iter().all(|buffer| buffer.oracle.is_none()) {
        let help = r#"give a buffer `expect`: values, a file, or "agree""#;
        return Err(case.error("nothing checks this case's output").help(help));
    }
    let parameters = At { value: Table::default(), node: case.clone() };
    Ok((cases::CaseKeys { name, timeout, parameters }, Body::Kernel(Script { buffers, steps }.into())))
}

impl BufferKeys {
    fn buffer(&self, name: &At<String>, folder: &Path) -> Result<Buffer> {
        let (mut element, mut count) = (self.r#type.map(|it| it.0), self.count.map(|it| it.0 as usize));
        let seed = self.seed.unwrap_or_default().0 as u32;
        let untyped = || name.node.error("this buffer has no `type`").help(advice("", Element::ALL));
        let mut read = |Contents(node): &Contents| {
            let (data, length) = match node.as_str() {
                Some(_) if says(node, "index", folder) => return Ok(Data::Index),
                Some(_) if says(node, "random", folder) => return Ok(Data::Random(seed)),
                Some(name) => {
                    let path = folder.join(name);
                    let (found, bytes) = file::read(&path, element)
                        .map_err(|cause| node.error(format!("cannot use `{name}`: {cause}")))?;
                    element = Some(found);
                    (Data::File(path), bytes.len() / found.bytes())
                }
                None => {
                    let (element, List(items)) = (element.ok_or_else(untyped)?, node.read()?);
                    let values = items.iter().map(|item| encode(item, element)).flatten_ok().try_collect()?;
                    if !matches!(node.value(), Value::Array(_)) {
                        return Ok(Data::Repeated(values));
                    }
                    (Data::Repeated(values), items.len())
                }
            };
            let other = count.replace(length).filter(|count| *count != length);
            other.map_or(Ok(data), |it| {
                Err(node.error(format!("this has {length} values, but the buffer has {it}")))
            })
        };
        let data = self.data.as_ref().map(&mut read).transpose()?;
        let wanted = self.expect.as_ref().filter(|it| !says(&it.0, "agree", folder)).map(read).transpose()?;
        let oracle = self.expect.as_ref().map(|_| wanted.map_or(Oracle::Agreement, Oracle::Data));
        if let Some(tolerance) = self.tolerance.as_ref().filter(|it| it.0 < 0.0) {
            return Err(tolerance.node.out_of_range("must not be negative"));
        }
        Ok(Buffer {
            name: name.value.clone(),
            element: element.ok_or_else(untyped)?,
            count: count.ok_or_else(|| name.node.error("this buffer has no `count`"))?,
            data,
            oracle,
            tolerance: self.tolerance.as_ref().map_or(0.0, |it| it.0),
        })
    }
}

/// In any letter case, unless that spelling is the name of a file.
fn says(node: &Node, word: &str, folder: &Path) -> bool {
    let text = node.as_str().unwrap_or_default();
    text == word || (text.eq_ignore_ascii_case(word) && !folder.join(text).exists())
}

fn encode(node: &Node, element: Element) -> Result<Vec<u8>> {
    let number = match *node.value() {
        Value::Integer(whole) => Number::Whole(whole),
        Value::Float(real) => Number::Real(real),
        _ => return Err(node.mismatch("a number")),
    };
    element.encode(number).ok_or_else(|| node.out_of_range(format!("has a value that is no {element}")))
}

impl LaunchKeys {
    fn step(&self, node: &Node, buffers: &[Buffer]) -> Result<Step> {
        let argument = |WrittenArgument(item): &WrittenArgument| {
            if let Some(name) = item.as_str() {
                let names = || buffers.iter().map(|buffer| &buffer.name);
                let missing = || item.error(format!("there is no buffer `{name}`"));
                let found = names().position(|known| known == name).map(Argument::Buffer);
                return found.ok_or_else(|| missing().help(advice(name, names())));
            }
            match item.entries().ok().and_then(|entries| entries.exactly_one().ok()) {
                Some((key, value)) => Ok(Argument::Value(encode(value, key.read::<Word<Element>>()?.0)?)),
                None => Err(item.mismatch("a buffer's name, or a typed value such as `{ i32 = 64 }`")),
            }
        };
        node.one_of(&["block", "waves"])?;
        let (block, waves) = (self.block.as_ref(), self.waves.as_ref());
        let block = block.map(|it| it.map(|extent| Block::Items(extent.0)));
        let block = block.or_else(|| Some(waves?.map(|count| Block::Waves(count.0))));
        Ok(Step {
            kernel: self.kernel.0.clone(),
            grid: self.grid.map(|extent| extent.0),
            block: block.ok_or_else(|| node.missing("block"))?,
            lds_bytes: self.lds.as_ref().map(|it| it.map(|bytes| bytes.0)),
            arguments: self.arguments.iter().map(argument).try_collect()?,
        })
    }
}
