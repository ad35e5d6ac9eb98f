//! `token`: who may use the server.

use crate::cli::backend::Backend;
use crate::cli::print::{self, Table};
use crate::cli::{Exit, Global};
use crate::http::api::wire::NewToken;
use crate::model::{Result, TokenInfo};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Token {
    /// Make a token, and print it. It cannot be shown again
    Create {
        /// The owner of the jobs that are submitted with it
        name: String,
        /// Let it see and control every job
        #[arg(long)]
        admin: bool,
    },
    /// List the tokens, the oldest first
    List,
    /// Revoke a token, or all of one name. Their jobs are left as they are
    Revoke {
        /// An id from the list, or a name
        token: String,
    },
}

impl Token {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        global.with_backend(async |backend| self.act(backend, global).await).await
    }

    async fn act(self, backend: &Backend, global: &Global) -> Result<Exit> {
        match self {
            Self::Create { name, admin } => {
                let token = backend.create_token(&name, admin).await?;
                print::either(global.json, &NewToken { token }, |new| format!("{}\n", new.token))
            }
            Self::List => print::either(global.json, &backend.tokens().await?, |tokens| table(tokens)),
            Self::Revoke { token } => print::either(global.json, &backend.revoke_tokens(&token).await?, |revoked| {
                revoked.iter().for_each(|token| global.note(&format!("revoked token {} of {}", token.id, token.name)));
                String::new()
            }),
        }
    }
}

fn table(tokens: &[TokenInfo]) -> String {
    let mut table = Table::new(&["ID", "NAME", "ROLE", "CREATED"]);
    for token in tokens {
        let role = if token.admin { "admin" } else { "owner" };
        table.row(&[&token.id, &token.name, role, &print::local(token.created)]);
    }
    table.take()
}
