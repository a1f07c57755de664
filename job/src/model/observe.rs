//! Which buffers are read back, and when.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Command, Graphics, Job};

/// The contents of a buffer once a number of commands have run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Observation {
    pub commands_run: usize,
    pub buffer: usize,
}

impl Job {
    /// The buffers that a command may write.
    pub fn written_by(&self, command: &Command) -> Vec<usize> {
        let attachments =
            |pipeline: usize| self.pipelines[pipeline].graphics.iter().flat_map(Graphics::targets);
        match *command {
            Command::Dispatch { pipeline, .. } | Command::Draw { pipeline, .. } => {
                let bindings = self.pipelines[pipeline].bindings.iter();
                bindings
                    .filter(|binding| binding.kind.is_writable())
                    .flat_map(|binding| binding.descriptors.iter().filter_map(|each| each.buffer))
                    .chain(attachments(pipeline))
                    .chain(self.addresses().map(|address| address.target))
                    .collect()
            }
            Command::Clear { pipeline, .. } => attachments(pipeline).collect(),
            Command::Copy { to, .. } => vec![to],
            Command::Compile { .. } | Command::Expect(_) => Vec::new(),
        }
    }

    /// What an executor reads back, sorted: each written buffer wherever an `EXPECT` looks at it,
    /// and at the end. Each is taken just after the last command that may have changed it.
    pub fn observations(&self) -> Vec<Observation> {
        let mut latest: Vec<Option<Observation>> = vec![None; self.buffers.len()];
        let mut observations = BTreeSet::new();
        for (index, command) in self.commands.iter().enumerate() {
            for buffer in
                self.written_by(command).into_iter().filter(|&it| self.samples_of(it) == 1)
            {
                latest[buffer] = Some(Observation { commands_run: index + 1, buffer });
            }
            if let Command::Expect(expectation) = command {
                observations.extend(expectation.buffers().filter_map(|buffer| latest[buffer]));
            }
        }
        observations.extend(latest.into_iter().flatten());
        observations.into_iter().collect()
    }
}
