//! Writes the command reference, `docs/commands.md`, from the help text.

use clap::{Arg, Command};
use itertools::{Itertools, chain};

const INTRODUCTION: &str = "\
# Commands

This page lists every command and flag. It is written by `gfxmatrix man --markdown`, from the text that `--help` \
prints. [Running tests](running.md) explains selection, profiles and the daily loop.";

/// `all` is the program.
pub fn markdown(all: Command) -> String {
    let mut all = all.disable_help_subcommand(true);
    all.build();
    let row = |it: &Command| format!("| [`{0}`](#{0}) | {1} |", it.get_name(), about(it));
    let index = format!("| Command | Purpose |\n|---|---|\n{}", all.get_subcommands().map(row).join("\n"));
    let codes = all.get_after_help().map(|text| format!("```text\n{text}\n```"));
    let sections = all.get_subcommands().flat_map(|command| section(command, "##"));
    chain!([INTRODUCTION.to_owned(), index], codes, sections).join("\n\n") + "\n"
}

fn about(command: &Command) -> String {
    command.get_about().unwrap_or_default().to_string()
}

/// Its paragraphs, and those of the commands within it.
fn section(command: &Command, level: &str) -> Vec<String> {
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "").replace("\n       ", "\n");
    let title = format!("{level} {}\n\n{}.\n\n```text\n{usage}\n```", command.get_name(), about(command));
    let shown = command.get_arguments().filter(|it| !it.is_hide_set() && it.get_id() != "help");
    let (grouped, own): (Vec<_>, Vec<_>) = shown.partition(|it| it.get_help_heading().is_some());
    let row = |it| format!("| `{}` | {} |", name(it).replace('|', r"\|"), meaning(it).replace('|', r"\|"));
    let rows = own.into_iter().map(row).join("\n");
    let table = (!rows.is_empty()).then(|| format!("| Argument | Meaning |\n|---|---|\n{rows}"));
    let flags = grouped.iter().map(|it| format!("`{it}`")).join(", ");
    let selection =
        (!flags.is_empty()).then(|| format!("It takes a [selection](running.md#selection): {flags}."));
    let notes = command.get_after_help().map(|text| text.to_string()).filter(|text| !text.contains('\n'));
    let inner = command.get_subcommands().flat_map(|inner| section(inner, "###"));
    chain!([title], table, selection, notes, inner).collect()
}

fn name(argument: &Arg) -> String {
    argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default() + &argument.to_string()
}

fn meaning(argument: &Arg) -> String {
    let quoted = |word: &str| format!("`{word}`");
    let help = argument.get_help().unwrap_or_default().to_string();
    let mut sentences = vec![match help.strip_suffix(']').and_then(|it| it.split_once(" [default: ")) {
        Some((help, default)) => format!("{help}. Default: {default}"),
        None => help,
    }];
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values().iter().map(|it| quoted(it.get_name())).join(", ");
        sentences.extend((!values.is_empty()).then(|| format!("One of {values}")));
        let defaults = argument.get_default_values().iter();
        sentences.extend(defaults.map(|it| format!("Default: {}", quoted(&it.to_string_lossy()))));
    }
    let aliases = argument.get_visible_aliases().into_iter().flatten();
    sentences.extend(aliases.map(|alias| format!("Also written `--{alias}`")));
    sentences.iter().filter(|it| !it.is_empty()).map(|it| format!("{it}.")).join(" ")
}
