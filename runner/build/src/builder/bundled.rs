//! Answers a recipe from a bundle, with no compiler.

use gfxmatrix_config::{Kind, Result, bail};
use gfxmatrix_results::{Build, Verdict, redact};
use itertools::chain;

use super::commands::Installation;
use super::{Builder, Building, Built, Product, Recipe};
use crate::bundle::{Bundle, Installed, Made};
use crate::digest::digest;

pub(super) fn take(builder: &Builder, bundle: &Bundle, recipe: Recipe, is_diagnosis: bool) -> Result<Built> {
    let bundled = bundle.require(recipe, is_diagnosis)?;
    let product = match (&bundled.made, &recipe.suite.kind) {
        (Made::Nothing(verdict, message), _) => Err((*verdict, message.clone())),
        (Made::Commands(built), Kind::Command(suite)) => {
            let mut folders = built.clone();
            let Installed { build, source, prefix, include, lib, own_lib, outdated, masked_files, masked: _ } =
                &mut folders;
            chain!([build, source, prefix], include, lib, own_lib, outdated, &mut *masked_files)
                .for_each(|it| *it = bundle.tree.find(it));
            masked_files.iter().for_each(|file| builder.watcher.masked.watch(&file.to_string_lossy(), file));
            let building = Building { builder, recipe, extra: &[] };
            let context = building.suite_context(suite, &folders)?;
            let name = digest(format!("{} {:?}", bundle.id, recipe.place("")).as_bytes());
            let cache = builder.cache.folder.join("bundled").join(&name[..16]);
            unmask(building.installation(context, suite, folders, &cache)?)
        }
        (Made::Commands(_), _) | (Made::Code(_), Kind::Command(_)) => {
            bail!(Infrastructure, "the bundle has another kind of {}", recipe.suite.name)
        }
        (Made::Code(path), _) => Ok(Product::Code(bundle.tree.place(path))),
    };
    Ok(Built { record: Build { cached: true, seconds: 0.0, ..bundled.record.clone() }, product })
}

/// Takes each variable that lost its credentials from this machine, if that has the same URL.
fn unmask(mut installation: Installation) -> Result<Product, (Verdict, String)> {
    let Installation { context, folders, .. } = &mut installation;
    for name in &folders.masked {
        let own = std::env::var(name).ok().filter(|own| Some(&*redact(own)) == context.get(name).as_deref());
        let help = format!("help: set {name} to the same value here, with its credentials");
        let lack = (Verdict::InfraError, format!("the bundle lacks the credentials in `env.{name}`\n{help}"));
        context.replace(name, Some(own.ok_or(lack)?));
    }
    Ok(Product::Commands(installation.into()))
}
