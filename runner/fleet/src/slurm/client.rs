//! Slurm's own commands. Only plain output formats are used, since those are the same in every release.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use gfxmatrix_config::{Result, bail};
use itertools::{Itertools, chain};

pub(super) const SCRIPT: &str = "job.sh";
pub(super) const LOG: &str = "slurm.log";
const TIMEOUT: Duration = Duration::from_secs(60);
/// A busy or absent controller, or a limit that lifts when other jobs end.
const PASSING_TROUBLES: [&str; 8] = [
    "timed out",
    "Unable to contact",
    "temporarily",
    "Zero Bytes",
    "MaxSubmit",
    "GrpSubmit",
    "Connection refused",
    "standby mode",
];

/// Such defaults could hide our jobs from us or multiply them, and this host's masks would hide a node's GPUs.
const HARMFUL_VARIABLES: [&str; 8] = [
    "SQUEUE_",
    "SCANCEL_",
    "SBATCH_WAIT",
    "SBATCH_ARRAY",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
];

pub(super) struct Client {
    /// Of all the run's jobs. So they can be found, even one whose number was never heard.
    pub name: String,
}

/// Whether sbatch may take a job later that it has refused with these words.
pub(super) fn is_passing(refusal: &str) -> bool {
    PASSING_TROUBLES.iter().any(|it| refusal.contains(it))
}

#[derive(Clone)]
pub(super) struct Listed {
    pub id: String,
    pub state: String,
    pub nodes: String,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Also any state that we do not know: only the queue's deadline ends that.
    Waiting,
    Running,
    Completed,
    Cancelled,
    /// The node is at fault.
    Lost,
    /// It ran out of time or memory, or had to make way.
    CutShort,
}

impl Listed {
    pub fn phase(&self) -> Phase {
        match self.state.split([' ', '+']).next().unwrap_or_default() {
            "RUNNING" => Phase::Running,
            "COMPLETED" => Phase::Completed,
            "CANCELLED" => Phase::Cancelled,
            "NODE_FAIL" | "BOOT_FAIL" | "FAILED" => Phase::Lost,
            "TIMEOUT" | "DEADLINE" | "PREEMPTED" | "OUT_OF_MEMORY" => Phase::CutShort,
            // A job on a dead node stays in this state until the node is back.
            "COMPLETING" if self.reason == "NodeDown" => Phase::Lost,
            _ => Phase::Waiting,
        }
    }
}

pub(super) fn require_commands() -> Result<()> {
    let absent = ["sbatch", "squeue", "scancel"].into_iter().find(|name| which::which(name).is_err());
    absent
        .map_or(Ok(()), |name| bail!(Infrastructure, "--executor slurm needs `{name}`, which is not on PATH"))
}

impl Client {
    /// Submits the script in `folder`, and returns the job's number.
    pub fn submit(&self, folder: &Path, request: &[String], avoided: &[String]) -> Result<String, String> {
        // Slurm's own requeue would start a job again while its first run may still be going.
        let own = ["--parsable", "--no-requeue", "--nodes=1"].map(str::to_owned);
        let names = [format!("--job-name={}", self.name), format!("--output={LOG}")];
        let place = [format!("--chdir={}", folder.display()), folder.join(SCRIPT).display().to_string()];
        let answer =
            call("sbatch", chain!(request.iter().cloned(), exclusion(request, avoided), own, names, place))?;
        // A site's wrapper may print a banner first, and a federation adds `;cluster`.
        let last = answer.lines().last().unwrap_or_default();
        Ok(last.split(';').next().unwrap_or(last).trim().to_owned())
    }

    /// The run's jobs that Slurm remembers, by the numbers of their folders.
    pub fn list(&self) -> Result<HashMap<usize, Listed>, String> {
        let name = format!("--name={}", self.name);
        let arguments = ["--noheader", "--all", "--states=all", &name, "--format=%i|%T|%N|%r|%Z"];
        let read = |line: &str| {
            let (id, state, nodes, reason, folder) =
                line.trim().splitn(5, '|').map(str::to_owned).collect_tuple()?;
            Some((folder.rsplit('/').next()?.parse().ok()?, Listed { id, state, nodes, reason }))
        };
        Ok(call("squeue", arguments)?.lines().filter_map(read).collect())
    }

    /// Without `id`, all the run's jobs.
    pub fn cancel(&self, id: Option<&str>) -> Result<(), String> {
        call("scancel", [id.map_or_else(|| format!("--name={}", self.name), str::to_owned)]).map(drop)
    }
}

/// Only the last `--exclude` counts, so ours must repeat the user's.
fn exclusion(request: &[String], avoided: &[String]) -> Option<String> {
    let joined =
        request.iter().filter_map(|word| word.strip_prefix("--exclude=").or(word.strip_prefix("-x")));
    let apart =
        request.iter().tuple_windows().filter(|(flag, _)| ["--exclude", "-x"].contains(&flag.as_str()));
    let nodes =
        joined.chain(apart.map(|(_, nodes)| nodes.as_str())).chain(avoided.iter().map(String::as_str));
    (!avoided.is_empty()).then(|| format!("--exclude={}", nodes.filter(|it| !it.is_empty()).join(",")))
}

fn call(program: &str, arguments: impl IntoIterator<Item: Into<OsString>>) -> Result<String, String> {
    let mut command = duct::cmd(program, arguments).stderr_capture();
    let is_harmful = |name: &str| HARMFUL_VARIABLES.iter().any(|start| name.starts_with(start));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_harmful)) {
        command = command.env_remove(name);
    }
    // In a group of its own, it does not get the terminal's Ctrl-C.
    let command = command.before_spawn(|command| {
        std::os::unix::process::CommandExt::process_group(command, 0);
        Ok(())
    });
    let output = gfxmatrix_process::query(command, TIMEOUT).map_err(|cause| format!("{program}: {cause}"))?;
    let output = output.ok_or_else(|| format!("{program} timed out"))?;
    match String::from_utf8_lossy(&output.stderr).lines().join("; ") {
        _ if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        silent if silent.is_empty() => Err(format!("{program} failed without a message ({})", output.status)),
        message => Err(message),
    }
}

#[cfg(test)]
mod tests {
    use super::exclusion;

    #[test]
    fn avoiding_a_node_keeps_the_users_exclusions() {
        let request = ["--exclusive", "-x", "a", "--exclude=b[1-2]", "-xc"].map(str::to_owned);
        assert_eq!(exclusion(&request, &["d".to_owned()]).unwrap(), "--exclude=b[1-2],c,a,d");
        assert_eq!(exclusion(&request, &[]), None);
    }
}
