//! Instructions that a kernel must, or must not, hold.

use std::path::Path;
use std::time::Instant;

use gfxmatrix_build::Product;
use gfxmatrix_config::instructions::{InstructionCase, InstructionRule, Mnemonic};
use gfxmatrix_config::{CaseSpec, Globs, Recipe, advice};
use gfxmatrix_isa::{Bundle, CodeObject, Isa, Mnemonics, Target, functions};
use gfxmatrix_results::{Evidence, Outcome, Verdict};
use itertools::Itertools;

const MOST_LISTED: usize = 6;

/// Why the case did not pass.
type Objection = (Verdict, String);

/// Each kernel's name and mnemonics. Several code objects of one program may each hold a kernel of one name.
type Listing = Vec<(String, Mnemonics)>;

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
        // What a pointer may lead to meets no `require`, but breaks a `forbid`.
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
                mnemonics = Mnemonics::of(&functions, object.kernels(), kernel, isa)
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
