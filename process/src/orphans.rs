//! Kills our commands when this process dies, even of SIGKILL.
//!
//! Linux can do that for a child that asks for it between `fork` and `exec`, but `fork` copies our
//! page tables for each command, and the command's own children would live on. Instead one shell
//! reads from a pipe which process groups are running. The pipe closes when this process ends, and
//! the shell then kills them.

use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

const SCRIPT: &str = r#"
trap '' HUP INT TERM
groups=' '
while read -r change id; do
    case $change in
    +) groups="$groups$id " ;;
    -) groups="${groups%% $id *} ${groups#* $id }" ;;
    esac
done
for id in $groups; do kill -s KILL -- "-$id"; done
"#;

static TO_SHELL: LazyLock<io::Result<PipeWriter>> = LazyLock::new(|| {
    let (reader, writer) = io::pipe()?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT]).current_dir("/").process_group(0);
    shell.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    Ok(writer)
});

/// While this exists, a process group is killed if this process dies.
pub(crate) struct KillOnExit {
    to_shell: &'static PipeWriter,
    group: Option<u32>,
}

impl KillOnExit {
    /// Call this before starting the group, so that [`Self::register`] can follow the start at once.
    pub fn new() -> io::Result<Self> {
        let cannot = |error| io::Error::other(format!("cannot start /bin/sh: {error}"));
        Ok(Self { to_shell: TO_SHELL.as_ref().map_err(cannot)?, group: None })
    }

    pub fn register(&mut self, group: u32) {
        self.group = Some(group);
        self.send('+');
    }

    /// A line is one short write, so the lines of different threads do not mix.
    fn send(&mut self, change: char) {
        if let Some(group) = self.group {
            self.to_shell.write_all(format!("{change} {group}\n").as_bytes()).ok();
        }
    }
}

impl Drop for KillOnExit {
    fn drop(&mut self) {
        self.send('-');
    }
}
