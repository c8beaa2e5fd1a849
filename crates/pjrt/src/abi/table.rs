//! The table of calls, in the order of version 0.112 of the PJRT C API.
//!
//! XLA's client ends the process if certain calls fail. Each of those has a handler,
//! unless it takes an object that only a call without a handler could have made: a topology, a
//! transfer manager, a stream, a context or a tracking event. `Event_Create` and `Event_Set` are
//! called only for an extension that we lack.

use super::{Header, Skip, destroy, dispatch};
use crate::buffer::{self, Buffer};
use crate::error::{self, Code, Error, Result};
use crate::executable::{self, Handle};
use crate::{client, compile, event, transfer};

/// The calls that return nothing have this type too: their callers ignore the result.
type Call = unsafe extern "C" fn(*mut Header) -> *mut Error;

#[repr(C)]
pub struct Api {
    header: Header,
    version: Version,
    calls: [Call; 138],
}

#[repr(C)]
struct Version {
    header: Header,
    major: i32,
    minor: i32,
}

// SAFETY: the table is never written, and its only data pointers are null.
unsafe impl Sync for Api {}

/// A call without a handler fails with its own name.
macro_rules! calls {
    ($($name:ident $(= $handler:expr)?,)*) => {
        pub static API: Api = Api {
            header: Header::of::<Api>(),
            version: Version { header: Header::of::<Version>(), major: 0, minor: 112 },
            calls: [$(calls!(@one $name $($handler)?)),*],
        };
    };
    (@one $name:ident) => {
        calls!(@one $name |_: Skip<0>| unimplemented(stringify!($name)))
    };
    (@one $name:ident $handler:expr) => {{
        unsafe extern "C" fn call(arguments: *mut Header) -> *mut Error {
            // SAFETY: each handler's parameters are the fields that PJRT gives its call.
            unsafe { dispatch(stringify!($name), arguments, $handler) }
        }
        call
    }};
}

fn unimplemented(name: &str) -> Result<()> {
    Err(Error::new(Code::Unimplemented, format!("downhaul does not implement PJRT_{name}")))
}

calls! {
    Error_Destroy = destroy::<Error>,
    Error_Message = error::message,
    Error_GetCode = error::code,
    Plugin_Initialize = client::initialize_plugin,
    Plugin_Attributes = client::plugin_attributes,
    Event_Destroy = event::destroy,
    Event_IsReady = event::is_ready,
    Event_Error = event::wait,
    Event_Await = event::wait,
    Event_OnReady = event::on_ready,
    Client_Create = client::create,
    Client_Destroy = client::destroy,
    Client_PlatformName = client::name,
    Client_ProcessIndex = client::index,
    Client_PlatformVersion = client::version,
    Client_Devices = client::list,
    Client_AddressableDevices = client::list,
    Client_LookupDevice = client::look_up,
    Client_LookupAddressableDevice = client::look_up,
    Client_AddressableMemories = client::list,
    Client_Compile = compile::compile,
    Client_DefaultDeviceAssignment = client::default_assignment,
    Client_BufferFromHostBuffer = transfer::from_host,
    DeviceDescription_Id = client::index,
    DeviceDescription_ProcessIndex = client::index,
    DeviceDescription_Attributes = client::description_attributes,
    DeviceDescription_Kind = client::name,
    DeviceDescription_DebugString = client::short_description,
    DeviceDescription_ToString = client::description,
    Device_GetDescription = client::itself,
    Device_IsAddressable = client::yes,
    Device_LocalHardwareId = client::index,
    Device_AddressableMemories = client::list,
    Device_DefaultMemory = client::itself,
    Device_MemoryStats,
    Memory_Id = client::index,
    Memory_Kind = client::memory_kind,
    Memory_DebugString = client::memory_description,
    Memory_ToString = client::memory_description,
    Memory_AddressableByDevices = client::list,
    Executable_Destroy = destroy::<Handle>,
    Executable_Name = client::name,
    Executable_NumReplicas = executable::one,
    Executable_NumPartitions = executable::one,
    Executable_NumOutputs = executable::output_count,
    Executable_SizeOfGeneratedCodeInBytes = executable::code_bytes,
    Executable_GetCostAnalysis,
    Executable_OutputMemoryKinds = executable::output_memory_kinds,
    Executable_OptimizedProgram,
    Executable_Serialize,
    LoadedExecutable_Destroy = destroy::<Handle>,
    LoadedExecutable_GetExecutable = executable::share,
    LoadedExecutable_AddressableDevices = executable::devices,
    LoadedExecutable_Delete = executable::delete,
    LoadedExecutable_IsDeleted = executable::is_deleted,
    LoadedExecutable_Execute = executable::execute,
    Executable_DeserializeAndLoad,
    LoadedExecutable_Fingerprint = executable::fingerprint,
    Buffer_Destroy = destroy::<Buffer>,
    Buffer_ElementType = buffer::element_type,
    Buffer_Dimensions = buffer::dimensions,
    Buffer_UnpaddedDimensions = buffer::dimensions,
    Buffer_DynamicDimensionIndices = buffer::dynamic_dimensions,
    Buffer_GetMemoryLayout,
    Buffer_OnDeviceSizeInBytes = buffer::size,
    Buffer_Device = buffer::device,
    Buffer_Memory = buffer::device,
    Buffer_Delete = buffer::delete,
    Buffer_IsDeleted = buffer::is_deleted,
    Buffer_CopyToDevice = buffer::copy,
    Buffer_ToHostBuffer = transfer::to_host,
    Buffer_IsOnCpu = client::yes,
    Buffer_ReadyEvent = buffer::ready_event,
    Buffer_UnsafePointer = buffer::address,
    Buffer_IncreaseExternalReferenceCount = buffer::pin,
    Buffer_DecreaseExternalReferenceCount = buffer::unpin,
    Buffer_OpaqueDeviceMemoryDataPointer = buffer::address,
    CopyToDeviceStream_Destroy,
    CopyToDeviceStream_AddChunk,
    CopyToDeviceStream_TotalBytes,
    CopyToDeviceStream_GranuleSize,
    CopyToDeviceStream_CurrentBytes,
    TopologyDescription_Create,
    TopologyDescription_Destroy,
    TopologyDescription_PlatformName,
    TopologyDescription_PlatformVersion,
    TopologyDescription_GetDeviceDescriptions,
    TopologyDescription_Serialize,
    TopologyDescription_Attributes,
    Compile,
    Executable_OutputElementTypes = executable::output_types,
    Executable_OutputDimensions = executable::output_dimensions,
    Buffer_CopyToMemory = buffer::copy,
    Client_CreateViewOfDeviceBuffer,
    Executable_Fingerprint = executable::fingerprint,
    Client_TopologyDescription,
    Executable_GetCompiledMemoryStats,
    Memory_Kind_Id = client::index,
    ExecuteContext_Create,
    ExecuteContext_Destroy,
    Buffer_CopyRawToHost,
    AsyncHostToDeviceTransferManager_Destroy,
    AsyncHostToDeviceTransferManager_TransferData,
    Client_CreateBuffersForAsyncHostToDevice,
    AsyncHostToDeviceTransferManager_RetrieveBuffer,
    AsyncHostToDeviceTransferManager_Device,
    AsyncHostToDeviceTransferManager_BufferCount,
    AsyncHostToDeviceTransferManager_BufferSize,
    AsyncHostToDeviceTransferManager_SetBufferError,
    AsyncHostToDeviceTransferManager_AddMetadata,
    Client_DmaMap,
    Client_DmaUnmap,
    Client_CreateUninitializedBuffer,
    Client_UpdateGlobalProcessInfo = client::note_other_processes,
    TopologyDescription_Deserialize,
    Client_CreateAliasBuffer,
    Client_FulfillAliasBuffer,
    LoadedExecutable_GetDeviceAssignment = executable::device_assignment,
    Client_CreateErrorBuffer,
    AsyncHostToDeviceTransferManager_TransferLiteral,
    Buffer_CopyRawToHostFuture,
    Device_PoisonExecution,
    Device_CreateAsyncTrackingEvent = client::no_tracking_event,
    AsyncTrackingEvent_Destroy,
    Executable_GetCompileOptions,
    Buffer_DonateWithControlDependency,
    Event_Create,
    Event_Set,
    Device_GetAttributes = client::device_attributes,
    Client_Load,
    LoadedExecutable_AddressableDeviceLogicalIds = executable::logical_ids,
    Buffer_Bitcast,
    Error_ForEachPayload = error::payloads,
    TopologyDescription_Fingerprint,
    Executable_ParameterMemoryKinds = executable::input_memory_kinds,
    Device_ClearMemoryStats,
    TopologyDescription_MakeCanonicalShapeForMemorySpace,
    TopologyDescription_GetMemorySpaceKindIds,
}
