//! A table with an entry for each place of a buffer, which takes memory only where it is written.

use std::ops::{Index, IndexMut};

const PAGE: usize = 256;

/// Every index has an entry, which starts as the default.
#[derive(Clone, Debug, Default)]
pub struct Paged<T> {
    pages: Vec<Option<Box<[T; PAGE]>>>,
    blank: T,
}

impl<T: Copy> Paged<T> {
    pub fn is_blank(&self) -> bool {
        self.pages.is_empty()
    }

    /// The entries that may not be the default, with their indices.
    pub fn touched(&self) -> impl Iterator<Item = (usize, T)> {
        let pages = self.pages.iter().enumerate();
        pages
            .flat_map(|(at, page)| (at * PAGE..).zip(page.iter().flat_map(|it| it.iter().copied())))
    }
}

impl<T> Index<usize> for Paged<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        match self.pages.get(index / PAGE) {
            Some(Some(page)) => &page[index % PAGE],
            _ => &self.blank,
        }
    }
}

impl<T: Copy> IndexMut<usize> for Paged<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        if index / PAGE >= self.pages.len() {
            self.pages.resize(index / PAGE + 1, None);
        }
        &mut self.pages[index / PAGE].get_or_insert_with(|| Box::new([self.blank; PAGE]))
            [index % PAGE]
    }
}
