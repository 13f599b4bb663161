//! The working tree as a git repository of its own. The checkout's may be shallow, absent, or behind the files.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::shell;

/// Replaces `repository` with one whose only commit has the files that git does not ignore, and gives its URL.
pub fn commit(repository: &Path) -> Result<String> {
    if repository.exists() {
        fs::remove_dir_all(repository)?;
    }
    let git = || {
        let mut git = Command::new("git");
        // A git hook sets these, and they would lead to the checkout's own repository.
        git.env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE")
            .env_remove("GIT_WORK_TREE");
        git.args([
            "-c",
            "user.name=xtask",
            "-c",
            "user.email=",
            "-c",
            "commit.gpgsign=false",
        ]);
        git.current_dir(shell::root());
        git
    };
    shell::run(git().args(["init", "--quiet", "--bare"]).arg(repository))?;
    for step in [
        &["add", "--all"][..],
        &["commit", "--quiet", "--no-verify", "--message=Snapshot"],
    ] {
        shell::run(
            git()
                .arg("--git-dir")
                .arg(repository)
                .arg("--work-tree=.")
                .args(step),
        )?;
    }
    Ok(file_url(repository))
}

fn file_url(path: &Path) -> String {
    let escape = |&byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    format!(
        "file://{}",
        path.as_os_str()
            .as_encoded_bytes()
            .iter()
            .map(escape)
            .collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_escapes_what_a_folder_name_may_hold() {
        assert_eq!(
            super::file_url("/my work/#1/é.git".as_ref()),
            "file:///my%20work/%231/%C3%A9.git"
        );
    }
}
