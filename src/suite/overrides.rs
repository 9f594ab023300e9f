//! The flags that override a suite file.

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Overrides {
    /// Run only these arms, in this order; the first is the one the others are compared with
    #[arg(long, value_name = "ARM", num_args = 1.., value_delimiter = ',')]
    pub arms: Vec<String>,

    /// How many times to run each task under each arm
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub runs: Option<u32>,

    /// The model, by its full name
    #[arg(long)]
    pub model: Option<String>,

    /// The reasoning effort, as the agent spells it
    #[arg(long)]
    pub effort: Option<String>,

    /// Where model requests go: an origin, or an origin and a prefix
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,

    /// Also run the tasks marked `expensive`
    #[arg(long)]
    pub include_expensive: bool,

    /// Compare the agent's configuration in the working tree with that at this revision
    #[arg(long, value_name = "REV")]
    pub compare: Option<String>,
}
