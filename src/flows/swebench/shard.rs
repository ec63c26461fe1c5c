//! One machine's share of the tasks.

use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Shards may be numbered from 0 or from 1: N/N is another name for 0/N.
    fn new(index: usize, count: usize) -> Option<Self> {
        (count > 0 && index <= count).then_some(Self { index, count })
    }

    pub fn owns(self, position: usize) -> bool {
        position % self.count == self.index % self.count
    }

    /// From a Slurm array or a Kubernetes Indexed Job. `count` is `--shards`, since Kubernetes does not tell it.
    pub fn from_scheduler(count: Option<usize>, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        let number = |name: &str| {
            variable(name)
                .map(|it| it.parse::<usize>().map_err(|_| anyhow!("{name} is {it}, not a number")))
                .transpose()
        };
        let (index, count) = match (number("SLURM_ARRAY_TASK_ID")?, number("JOB_COMPLETION_INDEX")?, count) {
            (Some(id), _, Some(count)) => (id, count),
            (Some(id), _, None) => {
                let (first, step) =
                    (number("SLURM_ARRAY_TASK_MIN")?.unwrap_or(0), number("SLURM_ARRAY_TASK_STEP")?.unwrap_or(1));
                let count = number("SLURM_ARRAY_TASK_COUNT")?
                    .context("Slurm does not give the array's size; pass --shards N")?;
                (id.saturating_sub(first) / step.max(1), count)
            }
            (None, Some(index), _) => {
                let count = count.or(number("JOB_COMPLETIONS")?);
                (
                    index,
                    count.context(
                        "this is an Indexed Job (JOB_COMPLETION_INDEX is set); pass its completions as --shards N",
                    )?,
                )
            }
            (None, None, Some(_)) => {
                return Err(anyhow!("--shards is for a Slurm array or an Indexed Job; elsewhere use --shard I/N"));
            }
            (None, None, None) => return Ok(None),
        };
        Self::new(index, count)
            .map(Some)
            .with_context(|| format!("the scheduler's index {index} does not fit {count} shards; check --shards"))
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed =
            text.split_once('/').and_then(|(index, count)| Self::new(index.parse().ok()?, count.parse().ok()?));
        parsed.ok_or("must be I/N with I at most N, such as 2/8")
    }
}

impl Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_numbering_gives_each_task_to_one_shard() {
        for first in [0, 1] {
            let shards: Vec<Shard> = (first..first + 3).map(|index| format!("{index}/3").parse().unwrap()).collect();
            assert!((0..10).all(|task| shards.iter().filter(|shard| shard.owns(task)).count() == 1));
        }
    }

    #[test]
    fn a_slurm_array_may_start_anywhere() {
        let array = [("ID", "14"), ("MIN", "10"), ("STEP", "2"), ("COUNT", "4")];
        let variable =
            |name: &str| array.iter().find(|it| name == format!("SLURM_ARRAY_TASK_{}", it.0)).map(|it| it.1.into());
        assert_eq!(Shard::from_scheduler(None, variable).unwrap(), Shard::new(2, 4));
    }
}
