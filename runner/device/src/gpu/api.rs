//! One table of functions for HIP and for CUDA's driver API, which agree in all that we need.
//! It is filled from a library that is loaded at run time, or through `hip-sys` with the `rocm` feature.

#![expect(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::{Path, PathBuf};

use libloading::os::unix::Library;

use super::Vendor;

pub type Status = c_int;
/// A module, a function, an event, a stream or a context.
pub type Handle = *mut c_void;

/// Only our own drop-in runtime exports this.
const DROP_IN_MARK: &CStr = c"gfxmatrix_hip_lacks";

/// Each row: the field, HIP's name, CUDA's name and the arguments.
macro_rules! table {
    ($($field:ident: $hip:ident, $cuda:ident($($argument:ty),*);)*) => {
        pub struct Calls {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> Status,)*
        }

        impl Calls {
            fn from_library(library: &Library, vendor: Vendor) -> Result<Self, String> {
                let name = |hip, cuda| if vendor == Vendor::Amd { hip } else { cuda };
                // SAFETY: both vendors document these names with these arguments.
                unsafe { Ok(Self { $($field: find(library, name(stringify!($hip), stringify!($cuda)))?,)* }) }
            }

            #[cfg(feature = "rocm")]
            fn linked() -> Self {
                // SAFETY: as above. Plain integers stand in for the bindings' enums, which lack newer codes.
                unsafe { Self { $($field: cast(hip_sys::hiprt::$hip as *const ()),)* } }
            }
        }
    };
}

table! {
    init: hipInit, cuInit(c_uint);
    version: hipRuntimeGetVersion, cuDriverGetVersion(*mut c_int);
    count: hipGetDeviceCount, cuDeviceGetCount(*mut c_int);
    address: hipDeviceGetPCIBusId, cuDeviceGetPCIBusId(*mut c_char, c_int, c_int);
    load: hipModuleLoadData, cuModuleLoadData(*mut Handle, *const c_void);
    unload: hipModuleUnload, cuModuleUnload(Handle);
    function: hipModuleGetFunction, cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    launch: hipModuleLaunchKernel, cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle, *mut Handle);
    allocate: hipMalloc, cuMemAlloc_v2(*mut u64, usize);
    free: hipFree, cuMemFree_v2(u64);
    fill: hipMemsetD32, cuMemsetD32_v2(u64, c_uint, usize);
    write: hipMemcpyHtoD, cuMemcpyHtoD_v2(u64, *const c_void, usize);
    read: hipMemcpyDtoH, cuMemcpyDtoH_v2(*mut c_void, u64, usize);
    synchronize: hipDeviceSynchronize, cuCtxSynchronize();
    create_event: hipEventCreateWithFlags, cuEventCreate(*mut Handle, c_uint);
    record_event: hipEventRecord, cuEventRecord(Handle, Handle);
    elapsed: hipEventElapsedTime, cuEventElapsedTime(*mut f32, Handle, Handle);
}

/// The calls in which the vendors differ.
pub enum OwnCalls {
    Hip {
        properties: unsafe extern "C" fn(*mut u64, c_int) -> Status,
        /// Whether `properties` gives the layout of HIP 6 and later.
        is_r0600: bool,
        error_name: unsafe extern "C" fn(Status) -> *const c_char,
    },
    Cuda {
        name: unsafe extern "C" fn(*mut c_char, c_int, c_int) -> Status,
        uuid: unsafe extern "C" fn(*mut [u8; 16], c_int) -> Status,
        attribute: unsafe extern "C" fn(*mut c_int, c_int, c_int) -> Status,
        retain_context: unsafe extern "C" fn(*mut Handle, c_int) -> Status,
        set_context: unsafe extern "C" fn(Handle) -> Status,
        set_function_attribute: unsafe extern "C" fn(Handle, c_int, c_int) -> Status,
        error_name: unsafe extern "C" fn(Status, *mut *const c_char) -> Status,
    },
}

/// Its library is never unloaded.
pub struct Api {
    pub calls: Calls,
    pub own: OwnCalls,
    pub is_drop_in: bool,
    /// Where the library lies, if the loader would not find it by itself.
    pub folder: Option<PathBuf>,
}

/// # Safety
/// `T` must be the symbol's type, and the library must stay loaded.
unsafe fn find<T: Copy>(library: &Library, name: &str) -> Result<T, String> {
    // SAFETY: the caller's promise.
    unsafe { library.get::<T>(name.as_bytes()) }.map(|symbol| *symbol).map_err(|_| format!("it lacks {name}"))
}

/// # Safety
/// `T` must be a pointer to a function with the ABI of `function`.
#[cfg(feature = "rocm")]
unsafe fn cast<T: Copy>(function: *const ()) -> T {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&function) }
}

fn is_drop_in(library: &Library) -> bool {
    // SAFETY: the symbol is not used.
    unsafe { library.get::<*const ()>(DROP_IN_MARK.to_bytes_with_nul()) }.is_ok()
}

impl Api {
    /// The first library among `paths` that loads. The error says why none did.
    pub fn open(vendor: Vendor, paths: &[PathBuf]) -> Result<Self, String> {
        #[cfg(feature = "rocm")]
        if vendor == Vendor::Amd {
            return Ok(Self::linked());
        }
        let mut refusal = None;
        for path in paths {
            // SAFETY: loading runs a vendor's constructors, which is what the caller asks for.
            match unsafe { Library::new(path) } {
                Ok(library) => {
                    return Self::of(library, vendor, path)
                        .map_err(|cause| format!("{}: {cause}", path.display()));
                }
                Err(error) => {
                    let is_absent =
                        |cause: &String| cause.starts_with(&format!("{}: cannot open", path.display()));
                    refusal = refusal.or(Some(error.to_string()).filter(|cause| !is_absent(cause)));
                }
            }
        }
        Err(refusal.unwrap_or_else(|| format!("{} is not installed", vendor.library())))
    }

    fn of(library: Library, vendor: Vendor, path: &Path) -> Result<Self, String> {
        let library = &std::mem::ManuallyDrop::new(library);
        // SAFETY: the vendors document these names with the types of the fields.
        let own = unsafe {
            match vendor {
                Vendor::Amd => {
                    let newer = find(library, "hipGetDevicePropertiesR0600");
                    OwnCalls::Hip {
                        is_r0600: newer.is_ok(),
                        properties: newer.or_else(|_| find(library, "hipGetDeviceProperties"))?,
                        error_name: find(library, "hipGetErrorName")?,
                    }
                }
                Vendor::Nvidia => OwnCalls::Cuda {
                    name: find(library, "cuDeviceGetName")?,
                    // Unlike the first version, this tells the MIG instances of one card apart.
                    uuid: find(library, "cuDeviceGetUuid_v2")?,
                    attribute: find(library, "cuDeviceGetAttribute")?,
                    retain_context: find(library, "cuDevicePrimaryCtxRetain")?,
                    set_context: find(library, "cuCtxSetCurrent")?,
                    set_function_attribute: find(library, "cuFuncSetAttribute")?,
                    error_name: find(library, "cuGetErrorName")?,
                },
            }
        };
        let folder = path.parent().filter(|folder| folder.is_absolute()).map(Path::to_owned);
        Ok(Self {
            calls: Calls::from_library(library, vendor)?,
            own,
            is_drop_in: is_drop_in(library),
            folder,
        })
    }

    #[cfg(feature = "rocm")]
    fn linked() -> Self {
        use hip_sys::hiprt::{hipGetDeviceProperties, hipGetErrorName};
        // SAFETY: as in `Calls::linked`. Every HIP keeps the old layout under this name.
        let own = unsafe {
            let (properties, error_name) =
                (cast(hipGetDeviceProperties as *const ()), cast(hipGetErrorName as *const ()));
            OwnCalls::Hip { properties, is_r0600: false, error_name }
        };
        Self { calls: Calls::linked(), own, is_drop_in: is_drop_in(&Library::this()), folder: None }
    }
}
