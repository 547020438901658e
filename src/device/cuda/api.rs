//! The functions of the NVIDIA driver that qvis calls, as `cuda.h` declares them, loaded when they are first needed.
//!
//! The driver is loaded by its versioned name. The plain `libcuda.so` is often the toolkit's stub, which is only for
//! linking, and cudarc would take that first.

use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    fmt,
    sync::LazyLock,
};

use libloading::Library;

use crate::error::{Error, Result, failed};

const LIBRARY: &str = "libcuda.so.1";
/// The oldest CUDA version that has all of these functions, and that the kernels are built for.
const LEAST_VERSION: c_int = 12_000;

/// A context, stream, event, module or function.
pub type Handle = *mut c_void;
/// The context's default stream.
pub const STREAM: Handle = std::ptr::null_mut();

/// A `CUresult`.
#[must_use]
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Status(c_int);

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[expect(non_snake_case, reason = "the names are the driver's")]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
            /// The CUDA version that the driver supports.
            pub version: String,
            _library: Library,
        }

        impl Api {
            /// # Safety
            /// `library` must be the NVIDIA driver.
            unsafe fn find(library: Library, version: String) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of `cuda.h`, and the library lives as long as the pointers.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* version, _library: library }) }
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuGetErrorName(Status, *mut *const c_char);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuDevicePrimaryCtxRelease_v2(c_int);
    cuCtxSetCurrent(Handle);
    cuCtxSynchronize();
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemFreeHost(*mut c_void);
    cuMemsetD8Async(u64, u8, usize, Handle);
    cuMemcpyHtoDAsync_v2(u64, *const c_void, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut c_void, u64, usize, Handle);
    cuEventCreate(*mut Handle, c_uint);
    cuEventRecord(Handle, Handle);
    cuEventSynchronize(Handle);
    cuEventDestroy_v2(Handle);
    cuModuleLoadData(*mut Handle, *const c_void);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void);
}

static API: LazyLock<Result<Api>> = LazyLock::new(|| {
    let missing = |_| Error::NoDriver;
    let mut number = 0;
    // SAFETY: the driver's initialisers are sound to run, and every version of it has this function with this type.
    let library = unsafe {
        let library = Library::new(LIBRARY).map_err(missing)?;
        let _ = library.get::<unsafe extern "C" fn(*mut c_int) -> Status>("cuDriverGetVersion").map_err(missing)?(
            &mut number,
        );
        library
    };
    let version = format!("CUDA {}.{}", number / 1000, number % 1000 / 10);
    match number {
        // Only the toolkit's stub has no version.
        0 => Err(Error::NoDriver),
        ..LEAST_VERSION => Err(Error::NoDevice {
            reason: format!("the NVIDIA driver supports only {version}: install version 525 or later"),
        }),
        // SAFETY: it has answered as the driver.
        _ => unsafe { Api::find(library, version) }.map_err(missing),
    }
});

/// Returns the driver, or why there is none to use.
pub fn api() -> Result<&'static Api> {
    API.as_ref().map_err(Clone::clone)
}

impl Status {
    pub const OUT_OF_MEMORY: Self = Self(2);

    pub fn result(self) -> Result<(), Self> {
        if self.0 == 0 { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |describe: unsafe extern "C" fn(Status, *mut *const c_char) -> Status| {
            let mut text = std::ptr::null();
            // SAFETY: on success the driver points to a static string.
            unsafe { describe(*self, &mut text).result().ok().map(|()| CStr::from_ptr(text).to_string_lossy()) }
        };
        match api().ok().and_then(|api| text(api.cuGetErrorString).zip(text(api.cuGetErrorName))) {
            Some((meaning, name)) => write!(f, "{meaning} ({name})"),
            None => write!(f, "error {}", self.0),
        }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        failed!("the GPU failed: {status}: `qvis doctor` checks it")
    }
}
