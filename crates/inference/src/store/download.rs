//! Downloads one file, carrying on from what is already there, and checks it against the hub's hash.

use std::io::{Read, Write};
use std::path::Path;

use fs_err::{File, OpenOptions};
use model::{Notice, Notices};
use reqwest::StatusCode;
use ring::digest;

use super::hub::{Patience, Remote, RemoteFile, Setback};
use crate::error::{Error, Result};
use crate::job::Job;

/// Bytes between two notices of progress.
const STEP: u64 = 1 << 20;

/// Until this succeeds, `target` may hold anything.
pub async fn fetch(remote: &Remote, file: &RemoteFile, target: &Path, notices: Notices<'_>) -> Result<()> {
    let mut out = OpenOptions::new().create(true).append(true).open(target)?;
    loop {
        let resumed = out.metadata()?.len() > 0;
        fill(remote, file, &mut out, notices).await?;
        if is_intact(file, target, notices).await? {
            return Ok(());
        }
        out.set_len(0)?;
        // An earlier run's bytes may be from another revision, so they earn one fresh start.
        if !resumed {
            let cause = format!("the download of {:?} does not match its checksum", file.path);
            return Err(Error::unavailable(cause, "Try again; if it recurs, check any proxy or HF_ENDPOINT."));
        }
    }
}

async fn fill(remote: &Remote, file: &RemoteFile, out: &mut File, notices: Notices<'_>) -> Result<()> {
    let (mut patience, mut furthest) = (Patience::default(), out.metadata()?.len());
    while let Err(setback) = append(remote, file, out, notices).await {
        let reached = out.metadata()?.len();
        if reached > furthest {
            (patience, furthest) = (Patience::default(), reached);
        }
        patience.bear(setback, notices).await?;
    }
    Ok(())
}

async fn append(remote: &Remote, file: &RemoteFile, out: &mut File, notices: Notices<'_>) -> Result<(), Setback> {
    let mut done = out.metadata()?.len();
    if done >= file.size {
        return Ok(());
    }
    let report = |done| notices(Notice::Downloading { file: file.path.clone(), done, total: file.size });
    report(done);
    let mut response = remote.open(file, done).await?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        out.set_len(0)?;
        done = 0;
    }
    while done < file.size {
        let chunk = response.chunk().await.map_err(|error| Setback::network(&error))?;
        let chunk = chunk.ok_or_else(|| Setback::Passing(format!("the download of {:?} ended early", file.path)))?;
        out.write_all(&chunk)?;
        let before = done;
        done = file.size.min(done + chunk.len() as u64);
        if done == file.size || done / STEP > before / STEP {
            report(done);
        }
    }
    Ok(())
}

async fn is_intact(file: &RemoteFile, path: &Path, notices: Notices<'_>) -> Result<bool> {
    let (algorithm, prefix, expected) = match &file.lfs {
        Some(lfs) => (&digest::SHA256, String::new(), &lfs.oid),
        None => (&digest::SHA1_FOR_LEGACY_USE_ONLY, format!("blob {}\0", file.size), &file.oid),
    };
    let mut input = File::open(path)?;
    let actual = Job::run(notices, move |job| {
        let (mut hash, mut buffer) = (digest::Context::new(algorithm), vec![0; 1 << 20]);
        hash.update(prefix.as_bytes());
        while let read @ 1.. = input.read(&mut buffer)? {
            job.check()?;
            hash.update(&buffer[..read]);
        }
        Ok(hex(hash.finish().as_ref()))
    });
    Ok(actual.await? == *expected)
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |hex, byte| hex + &format!("{byte:02x}"))
}
