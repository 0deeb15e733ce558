//! The surroundings of users' commands: placeholders, environment and launcher.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gfxmatrix_config::{Values, Variables};
use gfxmatrix_process::Command;
use gfxmatrix_results::shell_word;
use itertools::Itertools;

/// A value for one of these goes in front of what it holds.
const SEARCH_PATHS: [&str; 5] = ["PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "LD_AUDIT", "CMAKE_PREFIX_PATH"];

#[derive(Clone, Debug, Default)]
pub struct Context {
    pub values: Values,
    /// `None` removes a variable.
    variables: BTreeMap<String, Option<String>>,
    launcher: Vec<String>,
}

impl Context {
    pub fn new(values: Values, launcher: &[String]) -> Self {
        Self { values, launcher: launcher.to_vec(), ..Self::default() }
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        let earlier = self.variables.remove(name).flatten().filter(|_| SEARCH_PATHS.contains(&name));
        let value = earlier.map_or(value.to_string(), |earlier| format!("{}:{earlier}", value.to_string()));
        self.variables.insert(name.to_owned(), Some(value));
    }

    /// Unlike `set`, this keeps nothing of a search path that was set before. `None` removes the variable.
    pub fn replace(&mut self, name: &str, value: Option<String>) {
        self.variables.insert(name.to_owned(), value);
    }

    /// What a command would see, if no launcher changed it.
    pub fn get(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned().unwrap_or_else(|| std::env::var(name).ok())
    }

    pub(crate) fn rocm(&self) -> PathBuf {
        self.get("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from)
    }

    /// Of the variables that it changes.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.variables.keys().cloned()
    }

    pub fn set_all(&mut self, variables: &Variables) {
        variables.iter().for_each(|(name, template)| self.set(name, self.values.text(template)));
    }

    pub fn add_libraries(&mut self, folder: &Path) {
        self.set("LD_LIBRARY_PATH", folder.display());
        self.set("LIBRARY_PATH", folder.display());
    }

    /// Takes `folder` off the loader's search path, or puts `other` in its place.
    pub fn replace_libraries(&mut self, folder: &Path, other: Option<&Path>) {
        let path = self.variables.remove("LD_LIBRARY_PATH").flatten().unwrap_or_default();
        let kept =
            path.split(':').map(Path::new).filter_map(|it| if it == folder { other } else { Some(it) });
        // An empty entry would stand for the working folder.
        let path = kept.map(Path::display).join(":");
        self.variables.extend((!path.is_empty()).then(|| ("LD_LIBRARY_PATH".to_owned(), Some(path))));
    }

    /// Gives each placeholder as a variable too: `{wave}` is `GFXMATRIX_WAVE`.
    pub fn export_values(&mut self) {
        for (name, value) in self.values.all() {
            // GFXMATRIX_CACHE would move the cache of any gfxmatrix that the command runs.
            let name = if name == "cache" { "CACHE_FOLDER".to_owned() } else { name.to_uppercase() };
            self.variables.insert(format!("GFXMATRIX_{name}"), Some(value.clone()));
        }
    }

    /// A launcher may relay output, which loses its order. So behind one, the command itself opens `output`.
    pub fn command(&self, words: Vec<String>, folder: &Path, output: Option<&Path>) -> Command {
        let is_direct = self.launcher.is_empty();
        let mut words = if is_direct { words } else { self.launched(words, folder, output) }.into_iter();
        let program = words.next().unwrap_or_default();
        let inherit = |(name, value): (&String, &Option<String>)| {
            let rest = SEARCH_PATHS.contains(&name.as_str()).then(|| std::env::var(name).ok()).flatten();
            let rest = rest.filter(|rest| !rest.is_empty());
            (name.clone(), value.as_ref().map(|value| [value].into_iter().chain(&rest).join(":")))
        };
        let program = if program.contains('/') { folder.join(program) } else { PathBuf::from(program) };
        let environment = self.variables.iter().map(inherit).filter(|_| is_direct).collect();
        Command { environment, ..Command::new(program, words.collect(), folder) }
    }

    /// Containers drop the environment and the folder, and modules change them, so a shell sets both inside.
    fn launched(&self, words: Vec<String>, folder: &Path, output: Option<&Path>) -> Vec<String> {
        let setting = |(name, value): (&String, &Option<String>)| match value {
            None => format!("unset {}", shell_word(name)),
            Some(value) if SEARCH_PATHS.contains(&name.as_str()) => {
                format!("export {name}={}\"${{{name}:+:${name}}}\"", shell_word(value))
            }
            Some(value) => format!("export {}={}", shell_word(name), shell_word(value)),
        };
        let path = |path: &Path| shell_word(&path.to_string_lossy());
        let redirect = output.map(|output| format!(" >>{} 2>&1", path(output))).unwrap_or_default();
        let last = [format!("cd {}", path(folder)), format!("exec \"$@\"{redirect}")];
        let script = self.variables.iter().map(setting).chain(last).join(" && ");
        [self.launcher.clone(), vec!["sh".into(), "-c".into(), script, "sh".into()], words].concat()
    }
}
