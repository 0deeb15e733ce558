//! The emulated device, as its host sees it.

use gfxmatrix_isa::{CodeObject, Model, Target};

use crate::memory::{Memory, Place};
use crate::{Error, Finding, Launch, Options};

pub struct Emulator {
    model: Model,
    memory: Memory,
    modules: Vec<CodeObject>,
}

impl Emulator {
    pub fn new(target: &Target, _options: Options) -> Result<Self, Error> {
        let model = target.model().ok_or_else(|| Error::UnsupportedTarget(target.to_string()))?;
        Ok(Self { model, memory: Memory::new()?, modules: Vec::new() })
    }

    pub fn model(&self) -> Model {
        self.model
    }

    pub fn load(&mut self, code: &[u8]) -> Result<usize, Error> {
        self.modules.push(CodeObject::parse(code)?);
        Ok(self.modules.len() - 1)
    }

    pub fn allocate(&mut self, name: &str, bytes: usize) -> Result<u64, Error> {
        let buffer = self.memory.allocate(name, bytes)?;
        Ok(self.memory.address_of(buffer))
    }

    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        let place = self.locate(address, 0)?;
        self.memory.free(place.buffer);
        Ok(())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let place = self.locate(address, bytes.len())?;
        self.memory.contents_mut(place.buffer)[place.offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let place = self.locate(address, bytes.len())?;
        bytes.copy_from_slice(&self.memory.contents(place.buffer)[place.offset..][..bytes.len()]);
        Ok(())
    }

    pub fn launch(
        &mut self,
        _module: usize,
        _kernel: &str,
        _launch: Launch,
        _arguments: &[u8],
    ) -> Result<(), Error> {
        Err(Error::UnsupportedTarget(self.model.isa.name().to_owned()))
    }

    pub fn take_findings(&mut self) -> Vec<Finding> {
        Vec::new()
    }

    pub fn executed_instructions(&self) -> u64 {
        0
    }

    fn locate(&self, address: u64, bytes: usize) -> Result<Place, Error> {
        self.memory.locate(address, bytes).map_err(|_| Error::InvalidAddress { address, bytes })
    }
}
