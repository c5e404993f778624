//! Calls that start threads.

use super::signals::uses_mask;
use crate::call::Call;

pub fn create(call: &mut Call<'_>) {
    uses_mask(call);
}
