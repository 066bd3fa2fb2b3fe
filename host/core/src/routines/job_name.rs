//! A cron job's name, from the work that its command line does. Pure.
//!
//! Any argument could be a secret, so a word is taken only from a place where a program, a script,
//! an image or a task must stand.

use super::shell::{self, Joint};
use crate::pattern;

const UNKNOWN: &str = "cron job";

/// Groups and shells within shells are followed this far.
const MAX_DEPTH: usize = 4;

/// The shell's words that may come before a command.
const KEYWORDS: &[&str] = &["!", "do", "elif", "else", "if", "then", "until", "while"];

/// Commands that only lead up to the one that does the work, or close a block.
const PRELUDES: &[&str] = &[
    "", ".", ":", "[", "[[", "cd", "command", "done", "exit", "export", "fi", "for", "set",
    "sleep", "source", "test", "ulimit", "umask",
];

/// Commands that name a job only if it has no other.
const CHORES: &[&str] = &[
    "date",
    "echo",
    "flock",
    "logger",
    "mkdir",
    "mountpoint",
    "perl",
    "pgrep",
    "printf",
    "python",
    "touch",
    "true",
];
/// So do these, where the next command does not use their result: that is a ping.
const FETCHERS: &[&str] = &["curl", "wget"];

/// Programs that take a command line with `-c`.
const SHELLS: &[&str] = &["ash", "bash", "dash", "flock", "runuser", "sh", "su", "zsh"];

/// Programs that run their first operand. With each are the letters of its options that take a
/// value, and of those after which no operand is a program.
const LAUNCHERS: &[(&str, &str, &str)] = &[
    ("Rscript", "", "e"),
    ("bash", "o", "cs"),
    ("chronic", "", ""),
    ("cronic", "", ""),
    ("env", "Cu", "S"),
    ("exec", "", ""),
    ("flock", "", "c"),
    ("ionice", "c", ""),
    ("nice", "", ""),
    ("node", "r", "ep"),
    ("nohup", "", ""),
    ("npx", "p", "c"),
    ("perl", "IM", "eE"),
    ("php", "cd", "r"),
    ("python", "WX", "cm"),
    ("ruby", "Ir", "e"),
    ("run-parts", "", "a"),
    ("runuser", "gu", "c"),
    ("sh", "o", "cs"),
    ("sudo", "gu", ""),
    ("time", "fo", ""),
    ("timeout", "s", ""),
];

/// Programs that run what follows `run` or `exec`.
const ENVIRONMENTS: &[&str] = &["bundle", "npm", "pipenv", "poetry", "uv"];

/// Programs whose first argument is the name of a task.
const TASK_RUNNERS: &[&str] = &["artisan", "console", "make", "manage.py", "rails", "rake"];

/// The long options of all those programs, and of container tools, that take a value.
const VALUED: &[&str] = &[
    "--class",
    "--directory",
    "--entrypoint",
    "--env",
    "--env-file",
    "--extra",
    "--file",
    "--group",
    "--memory",
    "--mount",
    "--name",
    "--network",
    "--platform",
    "--profile",
    "--project",
    "--project-directory",
    "--project-name",
    "--require",
    "--signal",
    "--user",
    "--volume",
    "--with",
    "--workdir",
];
/// And those that take none. Past any other, there is no telling which word is the program.
const FLAGS: &[&str] = &[
    "--",
    "--detach",
    "--foreground",
    "--frozen",
    "--init",
    "--interactive",
    "--login",
    "--no-deps",
    "--nonblock",
    "--privileged",
    "--quiet",
    "--report",
    "--rm",
    "--silent",
    "--tty",
    "--yes",
];

pub fn job_name(command: &str) -> String {
    // What a substitution holds is never the job's program.
    let substitution = pattern!(r"\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`");
    let command = substitution.replace_all(command, "$$_");
    let plain = pattern!(r"^[\p{Alphabetic}0-9_.][\p{Alphabetic}0-9_.-]*(?: [a-z_:-]+)?$");
    of_line(&command, MAX_DEPTH)
        .filter(|name| name.len() <= 60 && plain.is_match(name) && !command.contains("$("))
        .unwrap_or_else(|| UNKNOWN.into())
}

fn of_line(line: &str, depth: usize) -> Option<String> {
    let depth = depth.checked_sub(1)?;
    let mut chore = None;
    for part in shell::parts(line)? {
        let name = match pattern!(r"^[({](.*)[)}]").captures(part.text) {
            Some(group) => of_line(&group[1], depth),
            None => {
                let words = shlex::split(part.text)?;
                let leads_up = |word: &&str| KEYWORDS.contains(word) || word.contains('=');
                let command = words.iter().map(String::as_str).skip_while(leads_up);
                of_command(&Vec::from_iter(command), depth)
            }
        };
        match name {
            Some(name) if PRELUDES.contains(&name.as_str()) => {}
            Some(name) if is_chore(&name, part.joint) => chore = chore.or(Some(name)),
            Some(name) => return Some(name),
            None => {}
        }
    }
    chore
}

fn is_chore(name: &str, joint: Joint) -> bool {
    CHORES.contains(&without_version(name))
        || (FETCHERS.contains(&name) && matches!(joint, Joint::And | Joint::Then))
}

fn of_command<'a>(mut words: &'a [&'a str], depth: usize) -> Option<String> {
    loop {
        let (first, arguments) = words.split_first()?;
        let name = file_name(first);
        if let Some(script) = script(name, arguments) {
            return of_line(script, depth).or(Some(name.into()));
        }
        let next = match (without_version(name), arguments) {
            ("docker" | "docker-compose" | "podman", _) => match container_command(arguments) {
                Some(("exec", [_container, command @ ..])) => Some(command),
                // What follows an image may be the arguments of its own program.
                Some(("run", [image, ..])) => {
                    return file_name(image).split([':', '@']).next().map(Into::into);
                }
                _ => None,
            },
            (_, ["run" | "exec", rest @ ..]) if ENVIRONMENTS.contains(&name) => {
                operands(rest, "p", "")
            }
            (_, [task, ..]) if TASK_RUNNERS.contains(&name) && is_task(task) => {
                return Some(format!("{name} {task}"));
            }
            ("java", ["-jar", rest @ ..])
            | ("python", ["-m", rest @ ..] | ["-u", "-m", rest @ ..]) => Some(rest),
            (launcher, _) => launched(launcher, arguments),
        };
        match next {
            Some(next @ [word, ..]) if !word.contains([' ', '>', '<']) => words = next,
            _ => return Some(name.into()),
        }
    }
}

fn file_name(word: &str) -> &str {
    let path = word.split(['>', '<']).next().unwrap_or_default();
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

fn without_version(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

fn is_task(word: &str) -> bool {
    pattern!("^[a-z][a-z_:-]{0,39}$").is_match(word)
}

/// The command that a launcher runs.
fn launched<'a>(launcher: &str, arguments: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let (_, valued, last) = LAUNCHERS.iter().find(|(name, ..)| *name == launcher)?;
    match operands(arguments, valued, last)? {
        [_lock, rest @ ..] if launcher == "flock" => operands(rest, valued, last),
        command => Some(command),
    }
}

/// What a shell is given with `-c`, unless that is an option of the script that it runs.
fn script<'a>(shell: &str, arguments: &[&'a str]) -> Option<&'a str> {
    if !SHELLS.contains(&shell) {
        return None;
    }
    let at = arguments.iter().take(10).position(|word| pattern!("^-[a-z]*c$").is_match(word))?;
    let own = Vec::from_iter(arguments[..at].iter().copied().filter(|&word| word != "-"));
    let others = match operands(&own, "os", "")? {
        [_lock_or_user, rest @ ..] if !shell.ends_with("sh") => operands(rest, "s", "")?,
        others => others,
    };
    arguments.get(at + 1).copied().filter(|_| others.is_empty())
}

/// A container tool's subcommand and its operands.
fn container_command<'a>(arguments: &'a [&'a str]) -> Option<(&'a str, &'a [&'a str])> {
    let past_options = |words| operands(words, "Hcefhlmpuvw", "");
    let (subcommand, rest) = match past_options(arguments)? {
        ["compose" | "container", rest @ ..] => past_options(rest)?.split_first()?,
        words => words.split_first()?,
    };
    Some((subcommand, past_options(rest)?))
}

/// Passes over options and their values, numbers and assignments. `valued` and `last` are as in
/// `LAUNCHERS`.
fn operands<'a>(mut words: &'a [&'a str], valued: &str, last: &str) -> Option<&'a [&'a str]> {
    while let [word, rest @ ..] = words {
        let has_value = match word.strip_prefix('-') {
            None if pattern!(r"^[0-9.]+[smhd]?$|=").is_match(word) => false,
            None => break,
            Some("") => return None,
            Some(_) if VALUED.contains(word) => true,
            Some(_) if FLAGS.contains(word) => false,
            Some(long) if long.starts_with('-') && long.contains('=') => false,
            Some(long) if long.starts_with('-') => return None,
            Some(letters) => match letters.find(|c| valued.contains(c) || last.contains(c)) {
                Some(at) if letters[at..].starts_with(|c| last.contains(c)) => return None,
                // Otherwise its value is the rest of the word.
                found => found == Some(letters.len() - 1),
            },
        };
        words = rest.get(usize::from(has_value)..)?;
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_command_has_a_name_of_one_line() {
        let samples = [
            "cd /srv && flock -n /tmp/x nice -n 5 python3.11 -m sync --all >/dev/null 2>&1",
            r#"docker compose -f a.yml exec -T web bash -lc "bundle exec rake 'mail:send[1]'" # why"#,
            "test -x /a || (KEY=$(cat k) sudo -u www npx tsx `which job` | tee log); curl h/p",
        ];
        crate::testing::fuzz(&samples, |command| {
            let name = job_name(command);
            assert!(!name.contains(char::is_control), "{name:?}");
            name != UNKNOWN
        });
    }

    #[test]
    fn a_job_is_named_for_its_work_and_never_for_an_argument() {
        for (command, name) in [
            ("/usr/local/bin/backup.sh --password hunter2", "backup.sh"),
            ("KEY=hunter2 curl -fsS https://example.com/hunter2", "curl"),
            ("cd /srv/app && /usr/bin/python3.12 -u jobs/sync.py hunter2", "sync.py"),
            ("test -x /usr/sbin/anacron || { cd / && run-parts /etc/cron.daily; }", "cron.daily"),
            ("flock -n /tmp/x.lock timeout -s KILL 60 /opt/report -c hunter2", "report"),
            ("flock -w 5 /run/x.lock -c '/opt/copy.sh hunter2'", "copy.sh"),
            ("timeout 600 mysqldump -phunter2.x shop", "mysqldump"),
            ("python3 -m sync --token ya29.hunter2", "sync"),
            ("python3 -c hunter2", "python3"),
            ("bash /opt/copy.sh -c hunter2", "copy.sh"),
            ("bash -lc 'set -e; cd /app; bundle exec rake mail:send'", "rake mail:send"),
            ("php /app/artisan schedule:run", "artisan schedule:run"),
            ("if [ -x /opt/prune ]; then nice -n 10 /opt/prune; fi", "prune"),
            ("perl -e 'sleep int(rand(60))' && renew hunter2", "renew"),
            ("su - deploy -c 'uv run --with httpx digest.py'", "digest.py"),
            ("sudo -u postgres vacuumdb hunter2", "vacuumdb"),
            ("docker exec -i -e hunter2 db pg_dump hunter2", "pg_dump"),
            ("docker compose -f a.yml exec -T web php cron.php", "cron.php"),
            ("docker run --rm -v /a:/b ghcr.io/acme/mirror:2 hunter2", "mirror"),
            ("docker login -p hunter2", "docker"),
            ("(cd /app && ./report.sh) >/dev/null", "report.sh"),
            ("echo hunter2 | mail ops", "mail"),
            ("bash -c 'echo hunter2.x'", "echo"),
            ("KEY=$(echo hunter2 | base64) job", "job"),
            ("env KEY=$(printf hunter2 | base64 -d) /opt/job", "job"),
            ("docker exec -uroot $(docker ps -qf name=db) mysqldump -phunter2", "mysqldump"),
            ("docker run -v/a:/b -e KEY=`echo hunter2` mirror hunter2", "mirror"),
            ("podman run --unheard-of mirror hunter2", "podman"),
            ("bash -s hunter2 </opt/job", "bash"),
            ("python3 - hunter2 </opt/job", "python3"),
            ("python3 -msync --token hunter2", "python3"),
            ("echo 'a;' hunter2|/opt/login", "login"),
            ("cd /app;./job>>/var/log/out", "job"),
            ("bash -euo pipefail -c '/opt/job'", "job"),
            ("curl -s https://example.com/hunter2 | grep -q ok", "curl"),
            ("sudo -iu postgres vacuumdb", "vacuumdb"),
            ("sudo -uubuntu vacuumdb hunter2", "vacuumdb"),
            ("curl -s https://example.com/hunter2 && mountpoint /a && rsync a b", "rsync"),
            ("$(cat /run/hunter2) go", UNKNOWN),
        ] {
            assert_eq!(job_name(command), name, "{command}");
        }
    }
}
