// SPDX-License-Identifier: GPL-2.0

//! Sorting. That of `core` can panic, by a function that the kernel's objtool does not know.

/// Sorts in place, with no recursion.
pub(crate) fn heapsort<T: Ord>(items: &mut [T]) {
    for root in (0..items.len() / 2).rev() {
        sift_down(items, root);
    }
    let mut heap = items;
    while let Some((last, rest @ [_, ..])) = core::mem::take(&mut heap).split_last_mut() {
        rest.first_mut()
            .into_iter()
            .for_each(|largest| core::mem::swap(largest, last));
        sift_down(rest, 0);
        heap = rest;
    }
}

fn sift_down<T: Ord>(heap: &mut [T], mut parent: usize) {
    loop {
        let left = parent.saturating_mul(2).saturating_add(1);
        let right = left.saturating_add(1);
        // A child that is not there is less than any.
        let child = if heap.get(right) > heap.get(left) {
            right
        } else {
            left
        };
        if heap.get(child) <= heap.get(parent) {
            return;
        }
        heap.swap(parent, child);
        parent = child;
    }
}
