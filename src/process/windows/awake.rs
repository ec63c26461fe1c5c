//! Keeps Windows from going to sleep when it is idle. The screen may still turn off.

const ES_SYSTEM_REQUIRED: u32 = 0x0000_0001;
const ES_CONTINUOUS: u32 = 0x8000_0000;

/// The machine stays awake until this is dropped, or until the thread that started it ends.
pub struct KeepAwake;

impl KeepAwake {
    pub fn start() -> Self {
        set_execution_state(ES_CONTINUOUS | ES_SYSTEM_REQUIRED);
        Self
    }
}

impl Drop for KeepAwake {
    fn drop(&mut self) {
        set_execution_state(ES_CONTINUOUS);
    }
}

#[expect(unsafe_code, reason = "the standard library cannot keep Windows awake")]
fn set_execution_state(flags: u32) {
    unsafe extern "system" {
        fn SetThreadExecutionState(flags: u32) -> u32;
    }
    // SAFETY: the call reads and writes no memory of ours.
    unsafe { SetThreadExecutionState(flags) };
}
