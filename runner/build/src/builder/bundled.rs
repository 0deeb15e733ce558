//! Answers a recipe from a bundle, with no compiler.

use std::path::PathBuf;

use gfxmatrix_config::{Kind, Result, bail};
use gfxmatrix_results::{Build, Verdict, redact};

use super::commands::Installation;
use super::{Builder, Building, Built, Product, Recipe};
use crate::bundle::{Bundle, Installed, Made};
use crate::digest::digest;

pub(super) fn take(builder: &Builder, bundle: &Bundle, recipe: Recipe, has_traps: bool) -> Result<Built> {
    let bundled = bundle.require(recipe, has_traps)?;
    let product = match (&bundled.made, &recipe.suite.kind) {
        (Made::Nothing(verdict, message), _) => Err((*verdict, message.clone())),
        (Made::Commands(built), Kind::Command(suite)) => {
            let find = |folder: &_| bundle.tree.find(folder);
            let all = |folders: &[PathBuf]| folders.iter().map(|it| find(it)).collect();
            let folders = Installed {
                build: find(&built.build),
                source: find(&built.source),
                prefix: find(&built.prefix),
                include: all(&built.include),
                lib: all(&built.lib),
                own_lib: all(&built.own_lib),
                outdated: all(&built.outdated),
                masked: built.masked.clone(),
            };
            let building = Building { builder, recipe, extra: &[] };
            let context = building.suite_context(suite, &folders)?;
            let name = digest(format!("{} {:?}", bundle.id, recipe.place("")).as_bytes());
            let cache = builder.cache.folder.join("bundled").join(&name[..16]);
            unmask(building.installation(context, suite, folders, &cache)?)
                .map(|it| Product::Commands(it.into()))
        }
        (Made::Commands(_), _) | (Made::Code(_), Kind::Command(_)) => {
            bail!(Infrastructure, "the bundle has another kind of {}", recipe.suite.name)
        }
        (Made::Code(path), _) => Ok(Product::Code(bundle.tree.place(path))),
    };
    Ok(Built { record: Build { cached: true, seconds: 0.0, ..bundled.record.clone() }, product })
}

/// Takes each variable that lost its credentials from this machine, if that has the same URL.
fn unmask(mut installation: Installation) -> Result<Installation, (Verdict, String)> {
    let Installation { context, folders, .. } = &mut installation;
    for name in &folders.masked {
        let own = std::env::var(name).ok().filter(|own| Some(&*redact(own)) == context.get(name).as_deref());
        let help = format!("help: set {name} to the same value here, with its credentials");
        let lack = (Verdict::InfraError, format!("the bundle lacks the credentials in `env.{name}`\n{help}"));
        context.replace(name, Some(own.ok_or(lack)?));
    }
    Ok(installation)
}
