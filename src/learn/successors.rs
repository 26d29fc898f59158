//! How often each bin followed one bin and action.

/// The counts of this many consecutive bins share a slot, because successors are mostly neighbours.
const PAGE: u32 = 8;
/// 2³² over the golden ratio, which spreads any regular pattern of pages evenly.
const GOLDEN_MULTIPLIER: u32 = 0x9E37_79B9;

/// A small open-addressed table of pages. While the pages are near one another, each sits at its own number
/// modulo the size, and none collide.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Successors {
    /// A power of two of them, at least one of which is empty. A count that outgrows its slot takes another.
    slots: Box<[Slot]>,
    used: u32,
    /// Turns a page into a fraction of the table, in units of 2⁻³².
    multiplier: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Slot {
    page: u32,
    counts: [u32; PAGE as usize],
}

const NO_PAGE: u32 = u32::MAX;
const EMPTY: Slot = Slot { page: NO_PAGE, counts: [0; PAGE as usize] };

impl Successors {
    pub const FIRST_BYTES: usize = 2 * size_of::<Slot>();

    pub fn new() -> Self {
        Self { slots: Box::new([EMPTY; 2]), used: 0, multiplier: 1 << 31 }
    }

    /// Adds `count` to a bin whose page is already there and has room, or says that it is not.
    #[inline(always)]
    pub fn try_add(&mut self, bin: u32, count: u32) -> bool {
        let mut index = self.home(bin / PAGE);
        loop {
            let slot = &mut self.slots[index];
            let total = &mut slot.counts[(bin % PAGE) as usize];
            if let (true, Some(sum)) = (slot.page == bin / PAGE, total.checked_add(count)) {
                *total = sum;
                return true;
            } else if slot.page == NO_PAGE {
                return false;
            }
            index = (index + 1) & (self.slots.len() - 1);
        }
    }

    pub fn add(&mut self, bin: u32, count: u32) {
        if !self.try_add(bin, count) {
            let mut slot = Slot { page: bin / PAGE, ..EMPTY };
            slot.counts[(bin % PAGE) as usize] = count;
            if self.is_full() {
                self.grow(slot.page);
            }
            self.used += 1;
            self.place(slot);
        }
    }

    /// Each bin with its count, in no order. A bin may come more than once.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        let counts = self.pages().flat_map(|slot| {
            (0..PAGE).zip(slot.counts).map(|(offset, count)| (slot.page * PAGE + offset, count))
        });
        counts.filter(|&(_, count)| count > 0)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.slots)
    }

    /// The bytes that one more page would add.
    pub fn bytes_to_grow(&self) -> usize {
        if self.is_full() { (self.next_size() - self.slots.len()) * size_of::<Slot>() } else { 0 }
    }

    fn pages(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| slot.page != NO_PAGE)
    }

    fn is_full(&self) -> bool {
        self.used as usize >= 3 * self.slots.len() / 4
    }

    fn next_size(&self) -> usize {
        (2 * self.slots.len()).max(8)
    }

    #[inline(always)]
    fn home(&self, page: u32) -> usize {
        ((u64::from(page.wrapping_mul(self.multiplier)) * self.slots.len() as u64) >> 32) as usize
    }

    fn place(&mut self, slot: Slot) {
        let mut index = self.home(slot.page);
        while self.slots[index].page != NO_PAGE {
            index = (index + 1) & (self.slots.len() - 1);
        }
        self.slots[index] = slot;
    }

    fn grow(&mut self, new_page: u32) {
        let size = self.next_size();
        let widen = |(low, high): (u32, u32), slot: &Slot| (low.min(slot.page), high.max(slot.page));
        let (low, high) = self.pages().fold((new_page, new_page), widen);
        let fits = ((high - low) as usize) < size;
        self.multiplier = if fits { ((1 << 32) / size as u64) as u32 } else { GOLDEN_MULTIPLIER };
        let old = Self { slots: std::mem::replace(&mut self.slots, vec![EMPTY; size].into()), ..*self };
        old.pages().for_each(|&slot| self.place(slot));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::random::Stream;

    #[test]
    fn counts_agree_with_a_map_for_close_and_for_strided_bins() {
        for stride in [1, 64, 1 << 20] {
            let (mut table, mut map, mut rng) = (Successors::new(), BTreeMap::new(), Stream::new(1));
            for _ in 0..5000 {
                let bin = (500.0 + 100.0 * rng.normal()).abs() as u32 * stride;
                table.add(bin, 1);
                *map.entry(bin).or_insert(0) += 1;
            }
            assert!(table.bytes() <= 96 * map.len());
            assert_eq!(table.iter().count(), map.len());
            assert_eq!(table.iter().collect::<BTreeMap<_, _>>(), map);
        }
    }

    #[test]
    fn a_count_may_pass_32_bits() {
        let mut table = Successors::new();
        table.add(7, u32::MAX);
        assert!(!table.try_add(7, 1));
        (0..10).for_each(|_| table.add(7, u32::MAX));
        assert_eq!(table.iter().collect::<Vec<_>>(), [(7, u32::MAX); 11]);
    }
}
