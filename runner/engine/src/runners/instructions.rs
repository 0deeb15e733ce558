//! Instructions that a kernel must, or must not, hold.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Instant;

use gfxmatrix_build::Product;
use gfxmatrix_config::instructions::{InstructionCase, InstructionRule, Mnemonic};
use gfxmatrix_config::{CaseSpec, Globs, Recipe, advice};
use gfxmatrix_isa::{Bundle, CodeObject, Function, Isa, Kernel, Target, Value, functions};
use gfxmatrix_results::{Evidence, Outcome, Verdict};
use itertools::Itertools;

const MOST_LISTED: usize = 6;
const RETURN_ADDRESS: Value = Value::Sgpr(30);

/// Why the case did not pass.
type Objection = (Verdict, String);

/// Each kernel's name and mnemonics. Several code objects of one program may each hold a kernel of one name.
type Listing = Vec<(String, Mnemonics)>;

#[derive(Default)]
struct Mnemonics {
    held: BTreeSet<&'static str>,
    /// Those of the functions that it may call through a pointer. They meet no `require`, but break a `forbid`.
    possible: BTreeSet<&'static str>,
}

/// The outcome of a case with instruction rules, and `None` for any other. It has no attempts.
pub fn judge(case: &CaseSpec, recipe: Recipe, product: &Product) -> Option<Outcome> {
    let gfxmatrix_config::Body::Instructions(case) = &case.body else { return None };
    let started = Instant::now();
    let (verdict, message) = check(case, recipe, product).map_or_else(|it| it, |held| (Verdict::Pass, held));
    let outcome = Outcome::new(verdict, Evidence::Compiled, message);
    Some(Outcome { seconds: started.elapsed().as_secs_f64(), ..outcome })
}

/// Says what was found to hold.
fn check(case: &InstructionCase, recipe: Recipe, product: &Product) -> Result<String, Objection> {
    let (name, target) = (&recipe.target.name, &recipe.target.target);
    // A rule for a processor also covers its wave widths and features.
    let covers = |rule: &&InstructionRule| {
        [name, target.processor_name()].iter().any(|it| Globs::for_targets(&rule.target.0).matches(it))
    };
    let rules: Vec<_> = case.rules.iter().filter(covers).collect();
    if rules.is_empty() {
        let reason = case.otherwise.clone().unwrap_or_else(|| format!("no instruction rule covers {name}"));
        return Err((Verdict::Skip, reason));
    }
    let undecoded = || (Verdict::Built, format!("the instructions of {name} cannot be decoded"));
    let isa = target.model().ok_or_else(undecoded)?.isa;
    let path = match (product, &case.file) {
        (Product::Commands(built), Some(file)) => recipe.suite.folder.join(built.context.values.text(file)),
        (Product::Code(path), _) => path.clone(),
        (Product::Commands(_), None) => unreachable!("a command suite's rules name a file"),
    };
    let wanted: Vec<_> = rules.iter().map(|rule| Globs::new(&rule.kernel.0)).collect();
    let listing = list(&path, target, isa, &wanted)?;
    let (held, broken): (Vec<_>, Vec<_>) =
        rules.iter().flat_map(|rule| apply(rule, &listing)).partition_result();
    if broken.is_empty() { Ok(some_of(&held)) } else { Err((Verdict::Fail, some_of(&broken))) }
}

fn some_of(remarks: &[String]) -> String {
    let more = (remarks.len() > MOST_LISTED).then(|| format!("and {} more", remarks.len() - MOST_LISTED));
    remarks.iter().take(MOST_LISTED).chain(&more).join("; ")
}

/// One remark for each kernel and pattern. An error breaks the rule.
fn apply(rule: &InstructionRule, listing: &Listing) -> Vec<Result<String, String>> {
    let names = || listing.iter().map(|(name, _)| name);
    let strays = rule.kernel.0.iter().filter(|it| !names().any(|name| Globs::new([it]).matches(name)));
    let mut remarks: Vec<_> =
        strays.map(|stray| Err(format!("no kernel matches `{stray}`: {}", advice(stray, names())))).collect();
    let chosen = Globs::new(&rule.kernel.0);
    for (kernel, mnemonics) in listing.iter().filter(|(name, _)| chosen.matches(name)) {
        let find = |glob: Globs| mnemonics.held.iter().find(|mnemonic| glob.matches(mnemonic));
        let find_possible = |glob: Globs| mnemonics.possible.iter().find(|mnemonic| glob.matches(mnemonic));
        remarks.extend(rule.require.iter().map(|Mnemonic(pattern)| match find(Globs::new([pattern])) {
            Some(found) => Ok(format!("`{kernel}` holds {found}")),
            None => Err(format!("`{kernel}` lacks the required {pattern}")),
        }));
        remarks.extend(rule.forbid.iter().map(|Mnemonic(pattern)| match find(Globs::new([pattern])) {
            Some(found) => Err(format!("`{kernel}` holds the forbidden {found}")),
            None if let Some(found) = find_possible(Globs::new([pattern])) => {
                Err(format!("`{kernel}` calls through a pointer, which may lead to the forbidden {found}"))
            }
            None => Ok(format!("`{kernel}` has no {pattern}")),
        }));
    }
    remarks
}

/// Every kernel that a runtime would load on `target`. Only the wanted ones are decoded.
fn list(path: &Path, target: &Target, isa: Isa, wanted: &[Globs]) -> Result<Listing, Objection> {
    let name = path.file_name().unwrap_or_default().display();
    let unreadable = |cause: &dyn std::fmt::Display| (Verdict::Fail, format!("cannot read {name}: {cause}"));
    let file = std::fs::read(path).map_err(|cause| unreadable(&cause))?;
    let mut listing = Listing::new();
    for bundle in Bundle::all_in(&file).map_err(|cause| unreadable(&cause))? {
        let bundle = bundle.map_err(|cause| unreadable(&cause))?;
        let Some((_, code)) = bundle.select(target) else { continue };
        let object = CodeObject::parse(code).map_err(|cause| unreadable(&cause))?;
        let functions = functions(code).map_err(|cause| unreadable(&cause))?;
        let functions = functions.into_iter().map(|function| (function.address, function)).collect();
        for kernel in object.kernels() {
            let mut mnemonics = Mnemonics::default();
            if wanted.iter().any(|globs| globs.matches(&kernel.name)) {
                mnemonics = reachable(&functions, object.kernels(), kernel, isa)
                    .map_err(|cause| (Verdict::Unsupported, format!("`{}` {cause}", kernel.name)))?;
            }
            listing.push((kernel.name.clone(), mnemonics));
        }
    }
    if listing.is_empty() {
        return Err((Verdict::Fail, format!("{name} holds no kernel for {target}")));
    }
    Ok(listing)
}

/// The mnemonics of a kernel, and of every function whose address it forms. A pointer may lead to any other.
fn reachable(
    functions: &BTreeMap<u64, Function>,
    kernels: &[Kernel],
    kernel: &Kernel,
    isa: Isa,
) -> Result<Mnemonics, String> {
    let (mut mnemonics, mut seen, mut uses_pointer) =
        (Mnemonics::default(), BTreeSet::from([kernel.entry]), false);
    let mut pending = vec![functions.get(&kernel.entry).ok_or("has no symbol that marks its code")?];
    while let Some(function) = pending.pop() {
        let body = Body::of(function, kernel, isa)?;
        pending
            .extend(body.addresses.iter().filter(|it| seen.insert(**it)).filter_map(|it| functions.get(it)));
        mnemonics.held.extend(body.mnemonics);
        uses_pointer |= body.uses_pointer;
    }
    if uses_pointer {
        seen.extend(kernels.iter().map(|kernel| kernel.entry));
        for function in functions.values().filter(|function| !seen.contains(&function.address)) {
            mnemonics.possible.extend(Body::of(function, kernel, isa)?.mnemonics);
        }
    }
    Ok(mnemonics)
}

#[derive(Default)]
struct Body {
    mnemonics: BTreeSet<&'static str>,
    /// Those that it forms from the program counter.
    addresses: Vec<u64>,
    /// It jumps to an address that is none of those.
    uses_pointer: bool,
}

impl Body {
    fn of(function: &Function, caller: &Kernel, isa: Isa) -> Result<Self, String> {
        // `formed` has the scalar registers that hold such an address, or its lower half.
        let (mut body, mut origin, mut formed) = (Self::default(), None, BTreeSet::new());
        for (address, decoded) in function.instructions(isa, caller.descriptor.wave_size()) {
            let instruction = decoded.map_err(|error| format!("cannot be decoded: {error}"))?;
            body.mnemonics.insert(instruction.mnemonic);
            body.mnemonics.extend(instruction.paired.iter().map(|paired| paired.mnemonic));
            let (first, name) = (instruction.src[0].value, instruction.mnemonic);
            let is_formed = matches!(first, Value::Sgpr(number) if formed.contains(&number));
            let offset = match instruction.src[1].value {
                Value::Literal(offset) => Some(i64::from(offset as i32)),
                Value::WideLiteral(offset) => Some(offset as i64),
                _ => None,
            };
            let forms = match name {
                "s_getpc_b64" | "s_get_pc_i64" => {
                    origin = Some(address + u64::from(instruction.bytes));
                    false
                }
                "s_add_u32" | "s_add_co_u32" | "s_add_nc_u64"
                    if let Some((from, offset)) = origin.zip(offset) =>
                {
                    body.addresses.push(from.wrapping_add_signed(offset));
                    origin = None;
                    true
                }
                "s_mov_b32" | "s_mov_b64" => is_formed,
                // Compilers spill scalar registers into lanes.
                "v_readlane_b32" => !body.addresses.is_empty(),
                "s_swappc_b64" | "s_swap_pc_i64" | "s_setpc_b64" | "s_set_pc_i64" => {
                    let returns = name.starts_with("s_set") && first == RETURN_ADDRESS;
                    body.uses_pointer |= !is_formed && !returns;
                    false
                }
                _ => false,
            };
            if let Value::Sgpr(written) = instruction.dst.value {
                formed.retain(|it| !(written..written.saturating_add(instruction.dst.words)).contains(it));
                formed.extend(forms.then_some(written));
            }
        }
        Ok(body)
    }
}
