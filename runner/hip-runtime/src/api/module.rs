//! Registration by the compiler's constructors, and the module API.

use std::ffi::c_char;

use super::export::api;
use crate::c::{Array, Out, Pointer, Text};
use crate::handles::Handle;
use crate::modules::Source;
use crate::queue::settle_kernels;
use crate::runtime::with;
use crate::status::{Result, Status};

const FAT_BINARY_MAGIC: u32 = u32::from_be_bytes(*b"HIPF");
/// ROCm's own libraries have this where their device code has been split off.
const SPLIT_OFF_MAGIC: u32 = u32::from_le_bytes(*b"HIPK");

/// What the compiler puts in `.hipFatBinSegment`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Wrapper {
    magic: u32,
    version: u32,
    image: Pointer,
    /// Only split-off code has one.
    index: u64,
}

/// Constructors ignore errors. What could not be registered is refused when it is used.
fn register(binary: Handle, stand_in: u64, name: Text) {
    let _ = with(|runtime| Ok(runtime.modules.registered.insert(stand_in, (binary, name.text()?))));
}

api!(
    fn __hipRegisterFatBinary(wrapper: Array<Wrapper>) -> Handle {
        let registered = with(|runtime| {
            let Wrapper { magic, image, index, .. } = wrapper.get(0)?;
            Ok(runtime.modules.register_fat_binary(match magic {
                FAT_BINARY_MAGIC => Source::Embedded(image),
                SPLIT_OFF_MAGIC => Source::SplitOff(image, index),
                _ => Source::Unknown(image, magic),
            }))
        });
        registered.unwrap_or(0)
    }
    fn __hipUnregisterFatBinary(binary: Handle) {
        let _ = settle_kernels(|runtime| runtime.modules.of_fat_binary(binary));
        let _ = with(|runtime| runtime.modules.unregister_fat_binary(&mut runtime.emulator, binary));
    }
    /// This and the next four take more arguments, which say nothing that the code object does not.
    fn __hipRegisterFunction(binary: Handle, stub: u64, _host_name: Text, name: Text) {
        register(binary, stub, name);
    }
    fn __hipRegisterVar(binary: Handle, shadow: u64, _host_name: Text, name: Text) {
        register(binary, shadow, name);
    }
    fn __hipRegisterTexture(binary: Handle, shadow: u64, _host_name: Text, name: Text) {
        register(binary, shadow, name);
    }
    fn __hipRegisterSurface(binary: Handle, shadow: u64, _host_name: Text, name: Text) {
        register(binary, shadow, name);
    }
    fn __hipRegisterManagedVar(
        binary: Handle,
        pointer: Out<u64>,
        initial: Pointer,
        name: Text,
        bytes: usize,
    ) {
        let _ = with(|runtime| {
            let name = name.text()?;
            let start = runtime.allocations.allocate_variable(&mut runtime.emulator, &name, bytes)?;
            runtime.emulator.write(start, initial.bytes(bytes)?)?;
            runtime
                .modules
                .fat_binaries
                .get(binary)?
                .managed
                .push((name.clone(), start..start + bytes as u64));
            runtime.modules.registered.insert(start, (binary, name));
            pointer.set(start)
        });
    }
    fn hipModuleLoad(module: Out<Handle>, path: Text) -> Result {
        let path = std::fs::canonicalize(path.path()?).or(Err(Status::FileNotFound))?;
        let image = std::fs::read(&path).or(Err(Status::FileNotFound))?;
        module.create(|| {
            with(|runtime| {
                runtime
                    .modules
                    .load(&mut runtime.emulator, &image, Some(path))
                    .map(|it| runtime.modules.loaded.add(it))
            })
        })
    }
    fn hipModuleLoadData(module: Out<Handle>, image: Pointer) -> Result {
        module.create(|| {
            with(|runtime| {
                runtime
                    .modules
                    .load_from_memory(&mut runtime.emulator, image)
                    .map(|it| runtime.modules.loaded.add(it))
            })
        })
    }
    /// ROCm ignores the options too.
    fn hipModuleLoadDataEx(module: Out<Handle>, image: Pointer) -> Result {
        hipModuleLoadData(module, image)
    }
    fn hipModuleLoadFatBinary(module: Out<Handle>, image: Pointer) -> Result {
        hipModuleLoadData(module, image)
    }
    fn hipModuleGetFunctionCount(count: Out<u32>, module: Handle) -> Result {
        count.set(with(|it| Ok(it.emulator.kernels(*it.modules.loaded.get(module)?).len()))? as u32)
    }
    fn hipModuleUnload(module: Handle) -> Result {
        settle_kernels(|it| Vec::from_iter(it.modules.loaded.get(module).copied()))?;
        with(|runtime| {
            runtime
                .modules
                .loaded
                .remove(module)
                .map(|module| runtime.modules.unload(&mut runtime.emulator, module))
        })
    }
    fn hipModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) -> Result {
        with(|runtime| {
            let module = *runtime.modules.loaded.get(module)?;
            function.set(runtime.modules.function_named(&runtime.emulator, module, &name.text()?)?)
        })
    }
    fn hipModuleGetGlobal(address: Out<u64>, bytes: Out<u64>, module: Handle, name: Text) -> Result {
        with(|runtime| {
            let module = *runtime.modules.loaded.get(module)?;
            let variable = runtime.emulator.variable(module, &name.text()?).ok_or(Status::NotFound)?;
            address.offer(variable.start);
            bytes.offer(variable.end - variable.start);
            Ok(())
        })
    }
    fn hipGetFuncBySymbol(function: Out<Handle>, stub: u64) -> Result {
        function.set(with(|runtime| runtime.modules.function_handle(&mut runtime.emulator, stub))?)
    }
    fn hipKernelNameRef(function: Handle) -> *const c_char {
        with(|runtime| runtime.function(function)).map(|function| function.name.as_ptr()).unwrap_or_default()
    }
    fn hipKernelNameRefByPtr(stub: u64, _stream: Handle) -> *const c_char {
        hipKernelNameRef(stub)
    }
);
