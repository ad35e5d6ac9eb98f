//! Counts primes in four ranges, saving its place as it goes. Kill it, run it again, and it carries on.

use std::{io::Write, time::Duration};
use towpath::{AttemptError, Context, Engine, Submission, Task};

const RANGE: u64 = 250_000;
const STEP: u64 = 10_000;

fn is_prime(n: &u64) -> bool {
    *n > 1 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}

fn count_primes(start: u64, context: Context) -> Result<u64, AttemptError> {
    let (mut next, mut count) = context.restored()?.unwrap_or((start, 0));
    // What is written here is saved with each checkpoint, so the list never has a gap or a repeat.
    let mut list = context.result("primes.txt")?;
    while next < start + RANGE && !context.is_cancelled() {
        for prime in (next..next + STEP).filter(is_prime) {
            writeln!(list, "{prime}")?;
            count += 1;
        }
        next += STEP;
        context.blocking_checkpoint(&(next, count))?;
        context.progress((next - start) as f64 / RANGE as f64);
    }
    Ok(count)
}

#[tokio::main]
async fn main() -> towpath::Result<()> {
    let engine = Engine::builder("jobs.db").task(Task::blocking("primes", count_primes)).open().await?;

    // The name makes a second run find the same job.
    let starts = (0..4).map(|part| part * RANGE);
    let job = engine.submit(Submission::task("primes").items(starts).name("first-million")).await?;
    let counts: Vec<u64> = engine.values(job.id).await?;
    println!("{} primes below {}", counts.iter().sum::<u64>(), 4 * RANGE);

    engine.shutdown(Duration::ZERO).await
}
