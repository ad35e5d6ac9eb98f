//! Measures Towpath's library with default settings, and prints one line of JSON. `bench/README.md` has its usage.

mod floor;
#[path = "../method.rs"]
mod method;
mod queue;
mod work;

use method::{Arguments, Figures, Result};
use queue::Towpath;

#[tokio::main]
async fn main() -> Result {
    let arguments = Arguments::read(work::SETTINGS)?;
    let mut figures = Figures::new();
    let mut towpath = None;
    for name in &arguments.measures {
        if name == "floor" {
            figures.extend(floor::measure(&arguments).await?);
            continue;
        }
        let queue = match &mut towpath {
            Some(queue) => queue,
            None => towpath.insert(Towpath::open(&arguments).await?),
        };
        let figure = match name.as_str() {
            "chain" => queue.chain(arguments.jobs()).await?,
            "delayed" => queue.park_delayed(arguments.jobs()).await?,
            "blocked" => queue.park_blocked(arguments.jobs()).await?,
            _ => method::measure(queue, name, &arguments).await?,
        };
        figures.insert(name.clone(), figure);
    }
    if let Some(queue) = towpath {
        queue.close().await?;
    }
    println!("{}", serde_json::to_string(&figures)?);
    Ok(())
}
