//! One machine's share of the tasks.

use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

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

    /// Detects the shard from the environment of a Slurm array or a Kubernetes Indexed Job. `count` is the value of
    /// `--shards`, which is needed because Kubernetes does not provide the number of shards.
    pub fn from_scheduler(count: Option<usize>, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        let slurm_id = number(&variable, "SLURM_ARRAY_TASK_ID")?;
        let job_index = number(&variable, "JOB_COMPLETION_INDEX")?;
        let Self { index, count } = if let Some(id) = slurm_id {
            match count {
                Some(count) => Self { index: id, count },
                None => Self::in_slurm_array(id, &variable)?,
            }
        } else if let Some(index) = job_index {
            let count = count.or(number(&variable, "JOB_COMPLETIONS")?).context(
                "this is a Kubernetes Indexed Job (JOB_COMPLETION_INDEX is set); pass its number of completions \
                 as --shards N",
            )?;
            Self { index, count }
        } else {
            ensure!(
                count.is_none(),
                "--shards only works in a Slurm array or a Kubernetes Indexed Job; use --shard I/N instead"
            );
            return Ok(None);
        };
        let Some(shard) = Self::new(index, count) else {
            bail!("the scheduler's index {index} is out of range for {count} shards; check --shards");
        };
        Ok(Some(shard))
    }

    /// Converts a Slurm task id to a shard. An array's ids may start at any number and increase by any step.
    fn in_slurm_array(id: usize, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let first = number(&variable, "SLURM_ARRAY_TASK_MIN")?.unwrap_or(0);
        let step = number(&variable, "SLURM_ARRAY_TASK_STEP")?.unwrap_or(1).max(1);
        let count = number(&variable, "SLURM_ARRAY_TASK_COUNT")?
            .context("Slurm did not set the array's size (SLURM_ARRAY_TASK_COUNT); pass --shards N")?;
        let last = number(&variable, "SLURM_ARRAY_TASK_MAX")?.unwrap_or(id);
        ensure!(
            last.saturating_sub(first) / step < count,
            "this Slurm array has gaps, so its size is not the number of shards; pass --shards N"
        );
        Ok(Self { index: id.saturating_sub(first) / step, count })
    }

    fn parse(text: &str) -> Option<Self> {
        let (index, count) = text.split_once('/')?;
        Self::new(index.parse().ok()?, count.parse().ok()?)
    }
}

/// The number in the variable `name`, if that is set.
fn number(variable: impl Fn(&str) -> Option<String>, name: &str) -> Result<Option<usize>> {
    let Some(value) = variable(name) else { return Ok(None) };
    match value.parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => bail!("{name} must be a number, but is set to {value}"),
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or("must be I/N with I at most N, such as 2/8")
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
    fn a_slurm_array_with_gaps_needs_the_number_of_shards() {
        let variable = |name: &str| match name {
            "SLURM_ARRAY_TASK_ID" => Some("1".into()),
            "SLURM_ARRAY_TASK_MAX" | "SLURM_ARRAY_TASK_COUNT" => Some("3".into()),
            _ => None,
        };
        assert!(Shard::from_scheduler(None, variable).unwrap_err().to_string().contains("--shards"));
        assert_eq!(Shard::from_scheduler(Some(4), variable).unwrap(), Shard::new(1, 4));
    }

    #[test]
    fn a_slurm_array_may_start_anywhere() {
        let variable = |name: &str| match name {
            "SLURM_ARRAY_TASK_ID" => Some("14".into()),
            "SLURM_ARRAY_TASK_MIN" => Some("10".into()),
            "SLURM_ARRAY_TASK_STEP" => Some("2".into()),
            "SLURM_ARRAY_TASK_COUNT" => Some("4".into()),
            _ => None,
        };
        assert_eq!(Shard::from_scheduler(None, variable).unwrap(), Shard::new(2, 4));
    }
}
