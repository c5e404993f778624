//! Findings for tests.

use std::sync::Arc;

use crate::finding::{Context, Finding, Frame, Module, Source};
use crate::kind::Kind;
use crate::record::Event;

/// `FUNCTION | MODULE | FILE:LINE:COLUMN`, where the first and last may be empty or left out.
pub(crate) fn frame(text: &str) -> Arc<Frame> {
    let mut parts = text.split('|').map(str::trim).map(|part| Some(part).filter(|p| !p.is_empty()));
    let mut next = || parts.next().flatten();
    let function = next().map(String::from);
    let module = next().map(|path| Module { path: path.into(), build_id: None, problem: None });
    let source = next().map(|place| {
        let mut parts = place.split(':');
        let file = parts.next().unwrap().into();
        let mut number = || parts.next().map(|number| number.parse().unwrap());
        Source { file, line: number(), column: number() }
    });
    let module = module.map(Arc::new);
    Arc::new(Frame { address: 0x5010, module, offset: 0x10, function, source, ..Frame::default() })
}

/// A call of `function` from `callers`, in no known context.
pub(crate) fn finding(function: &str, callers: &[&str]) -> Finding {
    let stub = frame(&format!("{function} | librtsan.so"));
    Finding {
        event: Event::LibraryCall,
        kind: Kind::Alloc,
        function: function.into(),
        system_call: None,
        circumstance: None,
        test: None,
        allowed: false,
        pid: 7,
        thread_id: 8,
        thread_name: "audio".into(),
        context: None,
        stack: [stub].into_iter().chain(callers.iter().map(|caller| frame(caller))).collect(),
    }
}

pub(crate) fn context(api: &str, name: &str, file: &str) -> Option<Context> {
    Some(Context { api: api.into(), name: name.into(), file: Some(file.into()) })
}
