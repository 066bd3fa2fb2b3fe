//! A job's name, from the work that its command line does.
//!
//! Any argument could be a secret, so a word is taken only from a place where a program, a script,
//! an image or a task must stand.

use probehost_core::pattern;

use super::command_line::shell_words;

const UNKNOWN: &str = "cron job";

/// Shells within shells are followed this far.
const MAX_DEPTH: usize = 4;

const JOINTS: &[&str] = &["&&", "||", "|"];

/// The shell's words that may come before a command.
const KEYWORDS: &[&str] = &["!", "(", "do", "elif", "else", "if", "then", "until", "while", "{"];

/// Commands that only lead up to the one that does the work, or close a block.
const PRELUDES: &[&str] = &[
    "", ".", ":", "[", "[[", "cd", "command", "done", "exit", "export", "fi", "for", "set",
    "sleep", "source", "test", "ulimit", "umask", "}",
];

/// Commands that name a job only if it has no other.
const CHORES: &[&str] = &["date", "echo", "mkdir", "perl", "pgrep", "printf", "touch", "true"];

/// Programs that take a command line with `-c`.
const SHELLS: &[&str] = &["ash", "bash", "dash", "flock", "runuser", "sh", "su", "zsh"];

/// Programs that run their first operand, each with its options that take a value.
const LAUNCHERS: &[(&str, &[&str])] = &[
    ("bash", &["-o"]),
    ("chronic", &[]),
    ("env", &["-C", "-u"]),
    ("exec", &[]),
    ("flock", &[]),
    ("ionice", &["-c", "--class"]),
    ("nice", &[]),
    ("node", &["-r", "--require"]),
    ("nohup", &[]),
    ("npx", &["-p"]),
    ("perl", &["-I"]),
    ("php", &["-c"]),
    ("python", &["-W", "-X"]),
    ("ruby", &["-I"]),
    ("run-parts", &[]),
    ("runuser", &["-u", "-g"]),
    ("sh", &["-o"]),
    ("sudo", &["-u", "-g", "--user", "--group"]),
    ("time", &["-f", "-o"]),
    ("timeout", &["-s", "--signal"]),
];

/// Programs that run what follows `run` or `exec`.
const ENVIRONMENTS: &[&str] = &["bundle", "pipenv", "poetry", "uv"];

/// Programs whose first argument is the name of a task.
const TASK_RUNNERS: &[&str] = &["artisan", "console", "make", "manage.py", "rails", "rake"];

/// Every other long option of a container tool is taken to have a value.
const CONTAINER_FLAGS: &[&str] = &[
    "--build",
    "--detach",
    "--init",
    "--interactive",
    "--no-TTY",
    "--no-deps",
    "--privileged",
    "--quiet",
    "--read-only",
    "--remove-orphans",
    "--rm",
    "--service-ports",
    "--tty",
];

pub(super) fn program(words: &[String]) -> String {
    let plain = pattern!(r"^[\p{Alphabetic}0-9_.-]+(?: [a-z_:-]+)?$");
    let name = of_line(words, MAX_DEPTH).filter(|name| name.len() <= 60 && plain.is_match(name));
    name.unwrap_or_else(|| UNKNOWN.into())
}

fn of_line(words: &[String], depth: usize) -> Option<String> {
    let is_joint = |word: &String| word.ends_with(';') || JOINTS.contains(&word.as_str());
    // Splitting into words does not follow a substitution, so its inside could pass for a program.
    let is_substitution = |word: &String| word.contains("$(") || word.contains('`');
    let mut chore = None;
    for step in words.split_inclusive(is_joint) {
        if step.iter().take_while(|word| word.contains('=')).any(is_substitution) {
            break;
        }
        let command: Vec<_> = step
            .iter()
            .map(|word| word.trim_end_matches(';'))
            .skip_while(|word| KEYWORDS.contains(word) || word.contains('='))
            .take_while(|word| !JOINTS.contains(word))
            .collect();
        match of_command(&command, depth) {
            Some(name) if PRELUDES.contains(&name.as_str()) => {}
            Some(name) if CHORES.contains(&name.as_str()) => chore = chore.or(Some(name)),
            Some(name) => return Some(name),
            None => {}
        }
    }
    chore
}

fn of_command<'a>(mut words: &'a [&'a str], depth: usize) -> Option<String> {
    loop {
        let (first, arguments) = words.split_first()?;
        let name = file_name(first);
        if let Some(script) = script(name, arguments) {
            let inner = depth.checked_sub(1).and_then(|depth| of_line(&shell_words(script), depth));
            return inner.or(Some(name.into()));
        }
        let next = match (without_version(name), arguments) {
            ("docker" | "docker-compose" | "podman", _) => {
                match past_container_options(arguments) {
                    ["exec", rest @ ..] => past_container_options(rest).get(1..),
                    // What follows an image may be the arguments of its own program.
                    ["run", rest @ ..] if let [image, ..] = past_container_options(rest) => {
                        return file_name(image).split([':', '@']).next().map(Into::into);
                    }
                    _ => None,
                }
            }
            (_, ["run" | "exec", rest @ ..]) if ENVIRONMENTS.contains(&name) => {
                Some(operands(rest, &["--with", "--project", "--directory", "--env-file"]))
            }
            (_, [task, ..]) if TASK_RUNNERS.contains(&name) && is_task(task) => {
                return Some(format!("{name} {task}"));
            }
            (launcher, _) => launched(launcher, arguments),
        };
        match next {
            Some(next @ [word, ..]) if !word.contains([' ', '>', '<']) => words = next,
            _ => return Some(name.into()),
        }
    }
}

fn file_name(path: &str) -> &str {
    path.trim_matches(['/', '(', ')']).rsplit('/').next().unwrap_or_default()
}

fn without_version(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

fn is_task(word: &str) -> bool {
    pattern!("^[a-z][a-z_:-]{0,39}$").is_match(word)
}

/// The command that a launcher runs.
fn launched<'a>(launcher: &str, arguments: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let (_, valued) = LAUNCHERS.iter().find(|(name, _)| *name == launcher)?;
    match (launcher, arguments) {
        // The argument is the program's own text.
        ("node" | "perl" | "ruby", ["-e", ..]) | ("php", ["-r", ..]) | ("python", ["-c", ..]) => {
            None
        }
        ("flock", _) => operands(arguments, valued).get(1..).map(|rest| operands(rest, valued)),
        _ => Some(operands(arguments, valued)),
    }
}

/// What a shell is given with `-c`, unless that is an option of the script that it runs.
fn script<'a>(shell: &str, arguments: &[&'a str]) -> Option<&'a str> {
    if !SHELLS.contains(&shell) {
        return None;
    }
    let at = arguments.iter().take(10).position(|word| pattern!("^-[a-z]*c$").is_match(word))?;
    let has_lock_or_user = ["flock", "runuser", "su"].contains(&shell);
    let before = operands(&arguments[..at], &["-o", "-s"]);
    let others = operands(before.get(usize::from(has_lock_or_user)..).unwrap_or_default(), &["-s"]);
    arguments.get(at + 1).copied().filter(|_| others.is_empty())
}

/// Passes over options, the values of those in `valued`, numbers and assignments.
fn operands<'a>(mut words: &'a [&'a str], valued: &[&str]) -> &'a [&'a str] {
    loop {
        words = match words {
            [option, _, rest @ ..] if valued.contains(option) => rest,
            [word, rest @ ..] if pattern!(r"^-|^[0-9.]+[smhd]?$|=").is_match(word) => rest,
            _ => return words,
        };
    }
}

fn past_container_options<'a>(mut words: &'a [&'a str]) -> &'a [&'a str] {
    let stands_alone = |word: &str| {
        CONTAINER_FLAGS.contains(&word)
            || pattern!("^(?:compose|-[diqtPT]+|-.*=.*)$").is_match(word)
    };
    loop {
        words = match words {
            [word, rest @ ..] if stands_alone(word) => rest,
            [option, value, rest @ ..] if option.starts_with('-') && !value.starts_with('-') => {
                rest
            }
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return words,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            ("KEY=$(echo hunter2 | base64) job", UNKNOWN),
            ("$(cat /run/hunter2) go", UNKNOWN),
        ] {
            assert_eq!(program(&shell_words(command)), name, "{command}");
        }
    }
}
