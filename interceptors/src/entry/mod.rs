//! Nothing imports this layer. Each file is one way in which the program, the loader or the kernel
//! reaches us.

mod api;
mod call;
mod copies;
mod exit;
mod hooks;
mod intercept;
mod jump_buffer;
mod overrides;
mod start;
mod stubs;
#[cfg(target_arch = "x86_64")]
mod trapped;
