//! The flags of a command that calls no model but the judge, and asks before it does.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::settings::cap;
use crate::cli::terminal::print_line;
use crate::model::cancel;
use crate::model::cap::Cap;
use crate::model::text::usd;
use crate::sweep::Quote;

#[derive(clap::Args)]
#[command(next_help_heading = "The judge")]
pub struct SpendFlags {
    /// Pay for the judge's requests without asking
    #[arg(long, short)]
    yes: bool,
    /// Stop once the judge has spent this much. `none` means never [default: 100, or what is left
    /// of a regraded sweep's cap]
    #[arg(long, value_name = "USD", value_parser = cap)]
    pub max_total_usd: Option<Cap>,
}

impl SpendFlags {
    /// Whether the user agrees to pay. Without a terminal, only `--yes` can agree.
    pub fn approve(&self, quote: &Quote, cap: Cap) -> bool {
        if self.yes || !quote.may_cost() {
            return true;
        }
        let cap = cap.usd().map_or("no cap".into(), |cap| format!("a cap of {}", usd(cap)));
        print_line(&format!("The judge is {}. This takes {quote}, under {cap}.", quote.whom()));
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return false;
        }
        print_line("Go on? [y/N]");
        matches!(&*typed_line().trim().to_lowercase(), "y" | "yes")
    }
}

/// Ctrl-C only raises a flag, which a plain read would never see.
fn typed_line() -> String {
    let (send, typed) = mpsc::channel();
    std::thread::spawn(move || send.send(io::stdin().lines().next()).is_ok());
    while !cancel::requested() {
        match typed.recv_timeout(Duration::from_millis(100)) {
            Err(RecvTimeoutError::Timeout) => {}
            line => return line.ok().flatten().and_then(Result::ok).unwrap_or_default(),
        }
    }
    String::new()
}
