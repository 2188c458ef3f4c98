//! Cycles among the resources of one template.

use super::scope::Slots;

/// The slots of one cycle, each requiring the next, if there is any.
pub fn cycle(slots: &Slots) -> Option<Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        New,
        Open,
        Clear,
    }
    let mut marks = vec![Mark::New; slots.len()];
    // Not recursive, since a chain of dependencies can be as long as the template.
    let mut trail: Vec<(usize, usize)> = Vec::new();
    for start in 0..slots.len() {
        trail.push((start, 0));
        while let Some((slot, followed)) = trail.pop() {
            let next = slots[slot].requires.get(followed).filter(|_| marks[slot] != Mark::Clear);
            let Some(&next) = next else {
                marks[slot] = Mark::Clear;
                continue;
            };
            marks[slot] = Mark::Open;
            trail.push((slot, followed + 1));
            if marks[next] == Mark::Open {
                return Some(trail.iter().map(|(slot, _)| *slot).skip_while(|slot| *slot != next).collect());
            }
            trail.push((next, 0));
        }
    }
    None
}

/// Adds each edge, from a slot to one that it is to wait for, unless that would close a cycle.
pub fn add_where_possible(slots: &mut Slots, edges: &[(usize, usize)]) {
    edges.iter().for_each(|(from, to)| slots[*from].requires.push(*to));
    if cycle(slots).is_none() {
        return;
    }
    for (from, _) in edges {
        slots[*from].requires.pop();
    }
    for (from, to) in edges {
        if !reaches(slots, *to, *from) {
            slots[*from].requires.push(*to);
        }
    }
}

fn reaches(slots: &Slots, from: usize, to: usize) -> bool {
    let (mut open, mut seen) = (vec![from], std::collections::HashSet::new());
    while let Some(slot) = open.pop() {
        if slot == to {
            return true;
        }
        open.extend(slots[slot].requires.iter().filter(|next| seen.insert(**next)));
    }
    false
}
