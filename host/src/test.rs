use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use console::style;
use wasmop_devtools::cases::samples;
use wasmop_devtools::cases::suite::{Suite, TestFile};
use wasmop_model::message::printable;

use crate::host_flags::HostFlags;
use crate::output::print;
use crate::subject_flags::{SubjectFlags, Subjects};

/// Check a plugin against golden cases, with no cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wasmop test                      # cases/*.yaml, with the plugin of reconciler.yaml
  wasmop test --update             # accept what the plugin answers now
  wasmop test cases/scaled.yaml --plugin hello.wasm")]
pub struct Arguments {
    /// A project, a folder of cases, or one case
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Rewrite the `expect` of each case that differs
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    host: HostFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { paths, update, subject: flags, host } = arguments;
    let suites = paths.iter().map(|path| Suite::find(path)).collect::<Result<Vec<_>, _>>()?;
    let loader = host.users_loader()?;
    let (mut passed, mut updated, mut failed) = (0, 0, 0);
    // A reader that has gone, such as `head`, must not turn a failure into a success.
    let say = |text: String| drop(print(&text));
    for (path, suite) in paths.iter().zip(suites) {
        ensure!(
            suite.reconciler.is_some() || suite.project.is_some() || flags.config.is_some() || flags.plugin.is_some(),
            "{}: there is no reconciler.yaml beside the cases or one folder up; give --config or --plugin",
            path.display()
        );
        let cannot_test = || format!("cannot test {}", path.display());
        let mut subjects = Subjects::new(&flags, suite.reconciler.as_deref(), suite.project, &host, &loader)
            .with_context(cannot_test)?;
        // What is wrong with the only plugin is said once, and not for each case.
        if subjects.reconcilers.len() <= 1 {
            subjects.get(None).await.with_context(cannot_test)?;
        }
        let mut has_tested = !suite.files.is_empty();
        for file in suite.files.iter().chain(&suite.samples) {
            let checked = if suite.samples.is_empty() {
                check(file, &mut subjects, update).await
            } else {
                match check_sample(file, &mut subjects).await {
                    Ok(false) => {
                        say(format!("skipped {}: it holds no object of a watched kind\n", file.display()));
                        continue;
                    }
                    checked => checked.map(|_| None),
                }
            };
            has_tested = true;
            let (count, verdict, details) = match checked {
                Ok(None) => (&mut passed, style("ok     ").green(), String::new()),
                Ok(Some(report)) if update => (&mut updated, style("updated").yellow(), report),
                Ok(Some(report)) => (&mut failed, style("FAILED ").red(), report),
                Err(error) => (&mut failed, style("ERROR  ").red(), printable(&format!("{error:#}"))),
            };
            *count += 1;
            let details: String = details.lines().map(|line| format!("    {line}\n")).collect();
            say(format!("{verdict} {}\n{details}", file.display()));
        }
        ensure!(has_tested, "{}: there is no case, and no sample of a watched kind; write one", path.display());
    }
    let updated = if update { format!(", {updated} updated") } else { String::new() };
    say(format!("{passed} passed{updated}, {failed} failed\n"));
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn check(path: &Path, subjects: &mut Subjects<'_>, update: bool) -> anyhow::Result<Option<String>> {
    let file = TestFile::read(path)?;
    let has_choice = subjects.reconcilers.len() > 1;
    let subject = subjects.get(file.reconciler(has_choice)).await?;
    file.check(subject, update).await
}

/// False if no Reconciler has a parent in the file.
async fn check_sample(path: &Path, subjects: &mut Subjects<'_>) -> anyhow::Result<bool> {
    let objects = wasmop_files::read_objects(path)?;
    let mut has_parent = false;
    for name in subjects.choices() {
        has_parent |= samples::check(subjects.get(name.as_deref()).await?, &objects).await?;
    }
    Ok(has_parent)
}
