//! All that a launch is given, as bytes, so that it can be made again on another context.

use anyhow::Result;

use super::programs::Given;
use super::request::Request;

#[derive(Clone, Default)]
pub struct Sample {
    pub inputs: Vec<Input>,
    pub memories: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq)]
pub enum Input {
    Bytes(Vec<u8>),
    /// So many bytes of local memory.
    Local(u64),
    /// One of the sample's memories.
    Memory(usize),
}

impl Sample {
    /// `contents` takes a buffer's position and handle. None if it gives none, or if buffers overlap
    /// in part.
    pub fn of(
        request: &Request,
        mut contents: impl FnMut(usize, u64) -> Result<Option<Vec<u8>>>,
    ) -> Result<Option<Self>> {
        let mut sample = Self::default();
        for (position, given) in request.arguments.iter().enumerate() {
            let buffer = request.buffers.iter().find(|(own, ..)| *own == position);
            sample.inputs.push(match (given, buffer) {
                (Given::Bytes(bytes), _) => Input::Bytes(bytes.clone()),
                (Given::Nothing(size), _) if request.routine.buffers.contains(&position) => {
                    Input::Bytes(vec![0; *size as usize])
                }
                (Given::Nothing(size), _) => Input::Local(*size),
                (_, None) => return Ok(None),
                (_, Some((_, handle, buffer))) => {
                    let mut earlier =
                        request.buffers.iter().take_while(|(own, ..)| *own < position);
                    match earlier.find(|(.., other)| other.overlaps(buffer)) {
                        Some((own, _, other)) if other.range == buffer.range => {
                            sample.inputs[*own].clone()
                        }
                        Some(_) => return Ok(None),
                        None => {
                            let Some(bytes) = contents(position, *handle)? else { return Ok(None) };
                            sample.memories.push(bytes);
                            Input::Memory(sample.memories.len() - 1)
                        }
                    }
                }
            });
        }
        Ok(Some(sample))
    }

    /// For each memory, the first argument that it is.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        let first = |memory| self.inputs.iter().position(|input| *input == Input::Memory(memory));
        (0..self.memories.len()).filter_map(first)
    }
}
