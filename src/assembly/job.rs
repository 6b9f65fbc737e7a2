//! Runs an analysis as a stored job. No transaction spans it: the deliberation takes no positions
//! or votes meanwhile, and the result commits only if this process still holds the lease.

use std::sync::Arc;
use std::time::Duration;

use serde_json::value::to_raw_value;
use tokio::sync::watch;

use super::events::Analysed;
use super::reputation::{self, Standings};
use super::{Analysis, Deliberation, analysis, conversation, resolution};
use crate::app::App;
use crate::error::{Error, Result};
use crate::opinion::{Cancelled, Findings, Stage};
use crate::store::Tx;
use crate::store::jobs::{self, Lease};
use crate::time::Timestamp;
use crate::trust::reputation::Earned;
use crate::trust::{self, Evidence};

pub const FIRST_STAGE: &str = "reading";
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

pub fn spawn(app: &Arc<App>, lease: Lease) {
    let app = app.clone();
    app.clone().jobs.spawn(async move {
        if let Err(error) = work(&app, lease).await {
            tracing::warn!("an analysis failed: {}", error.message);
            // If even this cannot be written, the lease runs out and the job is tried again.
            drop(app.store.write(move |tx| lease.fail(tx, &error.message)).await);
        }
    });
}

/// Takes over the jobs of processes that have stopped.
pub async fn resume_abandoned(app: &Arc<App>) {
    let claim = async {
        let any = app.store.read(|db| jobs::any_abandoned(db, Timestamp::now())).await?;
        if any { app.store.write(jobs::claim_abandoned).await } else { Ok(Vec::new()) }
    };
    match claim.await {
        Ok(leases) => leases.into_iter().for_each(|lease| spawn(app, lease)),
        Err(error) => tracing::debug!("cannot resume jobs: {}", error.message),
    }
}

async fn work(app: &App, lease: Lease) -> Result<()> {
    // Dropping `stage` is what tells the computation to stop.
    let (report, stage) = watch::channel(FIRST_STAGE);
    let analysed = tokio::select! {
        analysed = compute(app, lease, report) => analysed?,
        () = keep_lease(app, lease, stage) => return Ok(()),
        () = app.stopping.cancelled() => return app.store.write(move |tx| lease.release(tx)).await,
        () = tokio::time::sleep(TIME_LIMIT) => {
            return Err(Error::limit("30 minutes for one analysis", "Run it again."));
        }
    };
    app.store.write(move |tx| commit(tx, lease, &analysed)).await
}

fn commit(tx: &Tx, lease: Lease, analysed: &Analysed) -> Result<()> {
    let Some(actor) = lease.finish(tx)? else { return Ok(()) };
    let deliberation = Deliberation::of_subject(tx, lease.subject)?;
    deliberation.require_open("an analysis")?;
    tx.append(&deliberation.decision.subject_name(), &actor, analysed).map(drop)
}

/// Returns when the job was cancelled or taken over.
async fn keep_lease(app: &App, lease: Lease, stage: watch::Receiver<&'static str>) {
    loop {
        tokio::time::sleep(jobs::RENEWAL).await;
        let stage = *stage.borrow();
        if app.store.write(move |tx| lease.renew(tx, stage)).await == Ok(false) {
            return;
        }
    }
}

async fn compute(app: &App, lease: Lease, report: watch::Sender<&'static str>) -> Result<Analysed> {
    let policy = reputation::Policy::of(&app.config)?;
    let (deliberation, mut evidence, standings) = app
        .store
        .read(move |db| {
            let deliberation = Deliberation::of_subject(db, lease.subject)?;
            let evidence = conversation::evidence(db, &deliberation)?;
            let standings = Standings::load(db, &deliberation, &evidence, policy)?;
            Ok((deliberation, evidence, standings))
        })
        .await?;
    tokio::task::spawn_blocking(move || {
        evidence.reputation = standings.as_ref().map(Standings::weights).unwrap_or_default();
        let mut progress = |stage: Stage| report.send(stage.name()).map_err(|_| Cancelled);
        let findings = trust::assess(&evidence, deliberation.consensus_threshold(), &mut progress)
            .map_err(|Cancelled| Error::internal("the analysis was stopped"))?;
        let earned = standings.map(|standings| standings.earned(&evidence, &findings));
        entry(&deliberation, &evidence, &findings, earned)
    })
    .await?
}

fn entry(
    deliberation: &Deliberation,
    evidence: &Evidence,
    findings: &Findings,
    trust: Option<Earned>,
) -> Result<Analysed> {
    let (round_number, analyzed_at) = (deliberation.round, Timestamp::now());
    let headline = analysis::headline(round_number, &analyzed_at.to_string(), findings);
    Ok(Analysed {
        round_number,
        trust,
        headline: to_raw_value(&headline)?,
        resolution: resolution::of(&evidence.conversation, evidence.one_voice_per_agent, deliberation, analyzed_at)?,
        analysis: to_raw_value(&Analysis { deliberation_id: deliberation.id(), round_number, findings, analyzed_at })?,
    })
}
