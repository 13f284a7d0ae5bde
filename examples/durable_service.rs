//! A service whose GPU leases outlive it: `cargo run --example durable_service FOLDER`.
//!
//! Type `take KEY SIZE`, such as `take notebook gpu=2`, or `free KEY`. Kill it at any moment, and
//! start it again: it has every lease that it had told of, and every ask still has its place.

use std::collections::HashMap;
use std::error::Error;
use std::io;

use heddle::store::FileStore;
use heddle::{Engine, Job, Lease, Pending};
use tokio::task::JoinHandle;

fn main() -> Result<(), Box<dyn Error>> {
    serve(&std::env::args().nth(1).ok_or("name a folder for the state")?)
}

#[tokio::main]
async fn serve(folder: &str) -> Result<(), Box<dyn Error>> {
    let engine = Engine::builder().store(FileStore::open(folder)?).start()?;
    for name in ["gpu-1", "gpu-2"] {
        engine.add_node(name, "cpu=64,gpu=8".parse()?).await?;
    }
    let job = match engine.claim("service") {
        Some(job) => job,
        None => engine.job("default").key("service").open().await?,
    };
    let (mut holders, keys) = (HashMap::new(), job.unclaimed());
    println!("restored {}", keys.join(" "));
    for key in keys {
        holders.extend(job.claim(&key).map(|call| (key.clone(), hold(key, call.send()))));
    }
    for line in io::stdin().lines() {
        if let Err(error) = obey(&line?, &engine, &job, &mut holders).await {
            println!("refused: {error}");
        }
    }
    // Leases that are dropped after this stay in the store.
    Ok(engine.shutdown().await?)
}

async fn obey(
    line: &str,
    engine: &Engine,
    job: &Job,
    holders: &mut HashMap<String, JoinHandle<()>>,
) -> Result<(), Box<dyn Error>> {
    match Vec::from_iter(line.split_whitespace())[..] {
        ["take", key, size] if !holders.contains_key(key) => {
            let asked = job.acquire(size.parse()?).key(key).send();
            holders.insert(key.into(), hold(key.into(), asked));
        }
        ["free", key] => {
            let holder = holders.remove(key).ok_or("no lease has that key")?;
            holder.abort();
            let _ = holder.await;
            engine.settle().await?;
            println!("freed {key}");
        }
        _ => return Err("write `take KEY SIZE` with a new key, or `free KEY`".into()),
    }
    Ok(())
}

/// A real service would start its process here, or find it running.
fn hold(key: String, asked: Pending<Lease>) -> JoinHandle<()> {
    tokio::spawn(async move {
        match asked.await {
            Ok(lease) => {
                println!("granted {key} {} {} {}", lease.id(), lease.node(), lease.devices());
                if let Ok(why) = lease.revoked().await {
                    println!("revoked {key}: {why}");
                }
            }
            Err(error) => println!("refused {key}: {error}"),
        }
    })
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    /// What a client has been told, over all lives of the service.
    #[derive(Default)]
    struct Client {
        /// The grant of each key, once there is one.
        grants: BTreeMap<String, String>,
        /// The keys that it has taken, and not asked to free.
        wanted: BTreeSet<String>,
        freed: BTreeSet<String>,
    }

    impl Client {
        fn hear(&mut self, line: &str) {
            match line.split_once(' ') {
                Some(("granted", rest)) => {
                    let (key, grant) = rest.split_once(' ').unwrap();
                    let words = |grant: &str| Vec::from_iter(grant.split(' ').map(String::from));
                    for (other, theirs) in self.grants.iter().filter(|(other, _)| *other != key) {
                        let (ours, theirs) = (words(grant), words(theirs));
                        assert_ne!(ours[0], theirs[0], "an id is doubled");
                        let shares = ours[2].split(',').any(|it| theirs[2].contains(it));
                        let are_live = self.wanted.contains(other) && self.wanted.contains(key);
                        assert!(!(are_live && ours[1] == theirs[1] && shares), "{line}: {other}");
                    }
                    assert_eq!(self.grants.entry(key.into()).or_insert(grant.into()), grant);
                }
                Some(("freed", key)) => _ = self.freed.insert(key.into()),
                _ => panic!("{line}"),
            }
        }
    }

    #[test]
    fn two_hundred_kills_lose_no_lease_and_double_none() {
        if let Ok(folder) = std::env::var("SERVE") {
            return super::serve(&folder).unwrap();
        }
        let (folder, mut client) = (tempfile::tempdir().unwrap(), Client::default());
        let dice = &mut fastrand::Rng::with_seed(0);
        for life in 0..200 {
            let mut service = Command::new(std::env::current_exe().unwrap());
            service.args(["--nocapture", "--quiet"]).env("SERVE", folder.path());
            let mut service = service.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let mut input = service.stdin.take().unwrap();
            let mut lines =
                BufReader::new(service.stdout.take().unwrap()).lines().map(Result::unwrap);
            let restored = lines.find_map(|line| Some(line.strip_prefix("restored")?.to_owned()));
            let restored =
                BTreeSet::from_iter(restored.unwrap().split_whitespace().map(String::from));
            assert!(restored.is_disjoint(&client.freed), "a freed lease is back");
            let mut owed = client.wanted.clone();
            owed.retain(|key| client.grants.contains_key(key));
            assert!(owed.is_subset(&restored), "{owed:?} are not all among {restored:?}");
            client.wanted.retain(|key| restored.contains(key));
            while !owed.is_empty() {
                let line = lines.next().unwrap();
                client.hear(&line);
                owed.remove(line.split(' ').nth(1).unwrap());
            }

            let mut frees = Vec::from_iter(restored.difference(&client.wanted).cloned());
            let (wanted, frees_all) = (client.wanted.iter().enumerate(), life % 2 == 0);
            frees.extend(
                wanted.filter(|it| frees_all || it.0 == 0 || dice.bool()).map(|it| it.1.clone()),
            );
            client.wanted.retain(|key| !frees.contains(key));
            let takes = Vec::from_iter((0..8).map(|number| format!("{life}-{number}")));
            let mut orders = Vec::from_iter(frees.iter().map(|key| format!("free {key}\n")));
            orders.extend(takes.iter().map(|key| format!("take {key} gpu={}\n", dice.u8(1..4))));
            client.wanted.extend(takes);
            dice.shuffle(&mut orders);
            input.write_all(orders.concat().as_bytes()).unwrap();
            // An empty cluster has room for four of any size, and each `free` is answered.
            let is_new = |key: &&String| key.starts_with(&format!("{life}-"));
            while frees_all && client.grants.keys().filter(is_new).count() < 4 {
                client.hear(&lines.next().unwrap());
            }
            let answers = if frees_all { 0 } else { dice.usize(..=frees.len()) };
            lines.by_ref().take(answers).for_each(|line| client.hear(&line));
            service.kill().unwrap();
            service.wait().unwrap();
            lines.for_each(|line| client.hear(&line));
        }
        assert!(client.grants.len() >= 400, "only {} were granted", client.grants.len());
    }
}
