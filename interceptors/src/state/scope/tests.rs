use super::*;
use crate::state::context::NAMELESS;

fn empty() -> (Box<Scopes>, &'static Cell<bool>) {
    // SAFETY: all zeros is an empty stack.
    let (scopes, gate) =
        (Box::new(unsafe { std::mem::zeroed::<Scopes>() }), Box::leak(Box::default()));
    scopes.connect(gate);
    (scopes, gate)
}

fn scope(role: Role) -> Scope {
    match role {
        Role::Annotated | Role::Detected => Scope::of_context(role, Frame::default(), &NAMELESS, 1),
        _ => Scope::new(role, Frame::default()),
    }
}

/// What the exit hooks do.
fn end(scopes: &Scopes, role: Role) -> bool {
    scopes.pop(role) || scopes.remove_innermost(role)
}

#[test]
fn the_gate_is_open_in_a_context_unless_anything_disables_it() {
    const ROLES: [Role; 5] =
        [Role::Annotated, Role::Detected, Role::Disabled, Role::Suspended, Role::Offline];
    for seed in 0..300 {
        let (mut random, (scopes, gate), mut model) =
            (fastrand::Rng::with_seed(seed), empty(), Vec::new());
        for _ in 0..200 {
            let role = ROLES[random.usize(..ROLES.len())];
            match random.u8(..5) {
                0..3 if model.len() < 40 => {
                    scopes.push(scope(role));
                    model.push(role);
                }
                3 if !model.is_empty() => {
                    model.truncate(random.usize(..model.len()));
                    scopes.truncate(model.len() + 1);
                }
                _ => {
                    let place = model.iter().rposition(|&open| open == role);
                    assert_eq!(end(&scopes, role), place.map(|at| model.remove(at)).is_some());
                }
            }
            let is_checked = matches!(model.last(), Some(Role::Annotated | Role::Detected))
                && !model.contains(&Role::Disabled);
            assert_eq!(
                (gate.get(), scopes.depth()),
                (is_checked, model.len()),
                "seed {seed}: {model:?}"
            );
        }
    }
}

#[test]
fn scopes_that_are_too_deep_for_a_slot_still_balance() {
    let (scopes, gate) = empty();
    (0..1000).for_each(|_| scopes.push(scope(Role::Annotated)));
    scopes.push(scope(Role::Disabled));
    assert!(!gate.get() && end(&scopes, Role::Disabled));
    assert!((0..1000).all(|_| gate.get() && end(&scopes, Role::Annotated)));
    assert!(!gate.get() && !end(&scopes, Role::Annotated));
}

#[test]
fn a_timed_scope_tells_once_how_it_ended() {
    let (scopes, _) = empty();
    scopes.push(scope(Role::Detected).with_stopwatch(1));
    scopes.push(scope(Role::Annotated).with_stopwatch(2));
    assert!(!scopes.pop(Role::Annotated) && !scopes.pop_at(2));
    scopes.truncate(1);
    let ended = Vec::from_iter(std::iter::from_fn(|| scopes.take_ended()));
    assert_eq!(ended, [(2, End::Abandoned), (1, End::Returned)]);
}

#[test]
fn a_jump_ends_the_scopes_that_opened_after_its_target() {
    let (scopes, _) = empty();
    let at =
        |sp| Scope::of_context(Role::Annotated, Frame { sp, ..Frame::default() }, &NAMELESS, 1);
    scopes.push(at(900));
    scopes.mark_jump_target(800);
    scopes.push(at(700));
    scopes.jump_within(800);
    assert_eq!(Vec::from_iter(scopes.iter().map(|(_, scope)| scope.frame.sp)), [900]);
}
