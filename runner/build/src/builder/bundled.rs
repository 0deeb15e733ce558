//! Answers a recipe from a bundle, with no compiler.

use gfxmatrix_config::{Error, Kind};
use gfxmatrix_results::Build;

use super::{Builder, Built, Product, Recipe, commands};
use crate::bundle::{Bundle, Installed, Made};
use crate::digest::digest;

pub(super) fn take_from(
    builder: &Builder,
    bundle: &Bundle,
    recipe: Recipe,
    has_shift_traps: bool,
) -> Result<Built, Error> {
    let bundled = bundle.require(recipe, has_shift_traps)?;
    let product = match (&bundled.made, &recipe.suite.kind) {
        (Made::Nothing(verdict, message), _) => Err((*verdict, message.clone())),
        (Made::Commands(built), Kind::Command(suite)) => {
            let find = |folder: &_| bundle.tree.find(folder);
            let all =
                |folders: &[_]| folders.iter().map(|folder: &std::path::PathBuf| find(folder)).collect();
            let folders = Installed {
                build: find(&built.build),
                source: find(&built.source),
                prefix: find(&built.prefix),
                include: all(&built.include),
                lib: all(&built.lib),
                own_lib: all(&built.own_lib),
            };
            let context = commands::suite_context(builder, recipe, suite, &folders, &[])?;
            let name = digest(format!("{} {:?}", bundle.id, recipe.place("")).as_bytes());
            let cache = builder.cache.folder().join("bundled").join(&name[..16]);
            Ok(Product::Commands(
                commands::prepare_commands(context, recipe, suite, folders, &cache, &[])?.into(),
            ))
        }
        (Made::Code(path), Kind::Driver { .. } | Kind::Kernel { .. } | Kind::Prebuilt { .. }) => {
            Ok(Product::Code(bundle.tree.place(path)))
        }
        _ => {
            return Err(Error::Infrastructure(format!(
                "the bundle has another kind of {}",
                recipe.suite.name
            )));
        }
    };
    Ok(Built { record: Build { cached: true, seconds: 0.0, ..bundled.record.clone() }, product })
}
