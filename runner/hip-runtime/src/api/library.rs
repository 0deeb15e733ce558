//! Libraries, which are modules by another name. A kernel's handle is that of its function.

use std::ffi::c_char;

use super::export::api;
use crate::c::{Out, Pointer, Text};
use crate::handles::Handle;
use crate::queue::settle_kernels;
use crate::runtime::with;
use crate::status::{Result, Status, require};

api!(
    /// ROCm refuses options for the compiler, and ignores those for the library, which follow.
    fn hipLibraryLoadData(
        library: Out<Handle>,
        image: Pointer,
        _options: Pointer,
        _values: Pointer,
        count: u32,
    ) -> Result {
        require(!image.is_null() && count == 0, Status::InvalidValue)?;
        library.create(|| {
            with(|it| {
                let module = it.modules.load_from_memory(&mut it.emulator, image);
                Ok(it.modules.libraries.add(module))
            })
        })
    }
    fn hipLibraryLoadFromFile(
        library: Out<Handle>,
        path: Text,
        _options: Pointer,
        _values: Pointer,
        count: u32,
    ) -> Result {
        require(count == 0, Status::InvalidValue)?;
        let path = std::fs::canonicalize(path.path()?).or(Err(Status::InvalidValue))?;
        let image = std::fs::read(&path).or(Err(Status::InvalidValue))?;
        library.create(|| {
            with(|it| {
                let module = it.modules.load(&mut it.emulator, &image, Some(path));
                Ok(it.modules.libraries.add(module))
            })
        })
    }
    fn hipLibraryUnload(library: Handle) -> Result {
        settle_kernels(|it| Vec::from_iter(it.modules.libraries.get(library).and_then(|module| *module)))?;
        with(|it| {
            if let Ok(module) = it.modules.libraries.remove(library).or(Err(Status::InvalidHandle))? {
                it.modules.unload(&mut it.emulator, module);
            }
            Ok(())
        })
    }
    fn hipLibraryGetKernel(kernel: Out<Handle>, library: Handle, name: Text) -> Result {
        with(|it| {
            let module = (*it.modules.libraries.get(library)?)?;
            kernel.set(it.modules.function_named(&it.emulator, module, &name.text()?)?)
        })
    }
    fn hipLibraryGetKernelCount(count: Out<u32>, library: Handle) -> Result {
        count.set(with(|it| Ok(it.emulator.kernels((*it.modules.libraries.get(library)?)?).len()))? as u32)
    }
    fn hipLibraryEnumerateKernels(kernels: Out<Handle>, room: u32, library: Handle) -> Result {
        require(!kernels.is_null(), Status::InvalidValue)?;
        with(|it| {
            let module = (*it.modules.libraries.get(library)?)?;
            it.emulator.kernels(module).iter().zip(0..room as usize).try_for_each(|(kernel, at)| {
                kernels.at(at).set(it.modules.function_named(&it.emulator, module, &kernel.name)?)
            })
        })
    }
    fn hipKernelGetLibrary(library: Out<Handle>, kernel: Handle) -> Result {
        require(kernel != 0, Status::InvalidValue)?;
        with(|it| {
            let module = Ok(it.modules.functions.get(kernel)?.module);
            let owner = it.modules.libraries.all.iter().find(|(_, loaded)| **loaded == module);
            library.set(*owner.ok_or(Status::InvalidHandle)?.0)
        })
    }
    fn hipKernelGetName(name: Out<*const c_char>, kernel: Handle) -> Result {
        require(kernel != 0, Status::InvalidValue)?;
        with(|it| name.set(it.modules.functions.get(kernel)?.name.as_ptr()))
    }
);
