// Each pair of containers takes turns at allocating objects of one size. It prints the pairs whose
// members were ever given the same address.

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

const OBJECTS: usize = 500;

type Make = fn(usize) -> Vec<usize>;

fn nothing() {}

// The addresses of many containers, which are freed on the way out.
macro_rules! addresses {
    (|$count:ident| $make:expr, |$it:ident| $address:expr) => {
        |$count: usize| {
            let _ = $count;
            let mut all = Vec::with_capacity(OBJECTS);
            for _ in 0..OBJECTS {
                all.push($make);
            }
            all.iter().map(|$it| $address as usize).collect()
        }
    };
}

macro_rules! vectors {
    (|$count:ident| $make:expr) => {
        addresses!(|$count| $make, |it| it.as_ptr())
    };
}

macro_rules! built {
    ($new:expr, |$it:ident| $step:expr) => {{
        let mut $it = $new;
        $step;
        $it
    }};
}

fn compare(name: &str, first: Make, second: Make) {
    let mut seen = [HashSet::new(), HashSet::new()];
    for turn in 0..12 {
        let count = 8 << (turn / 4 + std::env::args().count() - 1);
        seen[turn % 2].extend([first, second][turn % 2](count));
    }
    println!("{} {}", name, if seen[0].is_disjoint(&seen[1]) { "apart" } else { "shared" });
}

fn main() {
    compare(
        "with_capacity",
        vectors!(|n| Vec::<fn()>::with_capacity(n)),
        vectors!(|n| Vec::<u8>::with_capacity(8 * n)),
    );
    compare(
        "macro",
        vectors!(|n| vec![nothing as fn(); n]),
        vectors!(|n| vec![1u8; 8 * n]),
    );
    compare("zeroed", vectors!(|n| vec![0usize; n]), vectors!(|n| vec![0u8; 8 * n]));
    compare(
        "push",
        vectors!(|n| built!(Vec::<fn()>::new(), |it| it.push(nothing))),
        vectors!(|n| built!(Vec::<[u8; 8]>::new(), |it| it.push([1; 8]))),
    );
    compare(
        "reserve",
        vectors!(|n| built!(Vec::<fn()>::new(), |it| it.reserve(n))),
        vectors!(|n| built!(Vec::<u8>::new(), |it| it.reserve(8 * n))),
    );
    compare(
        "reserve_exact",
        vectors!(|n| built!(Vec::<fn()>::new(), |it| it.reserve_exact(n))),
        vectors!(|n| built!(String::new(), |it| it.reserve_exact(8 * n))),
    );
    compare(
        "collect",
        vectors!(|n| (0..n).map(|_| nothing as fn()).collect::<Vec<_>>()),
        vectors!(|n| (0..8 * n).map(|i| i as u8).collect::<Vec<_>>()),
    );
    compare(
        "to_vec",
        vectors!(|n| [nothing as fn(); 32][..n].to_vec()),
        vectors!(|n| [1u8; 256][..8 * n].to_vec()),
    );
    compare(
        "box",
        vectors!(|n| Box::new([nothing as fn(); 8])),
        vectors!(|n| Box::new([1u8; 64])),
    );
    compare(
        "rc",
        vectors!(|n| Rc::<[fn()]>::from(&[nothing as fn(); 32][..n])),
        vectors!(|n| Rc::<[u8]>::from(&[1u8; 256][..8 * n])),
    );
    compare(
        "deque",
        addresses!(
            |n| built!(VecDeque::<fn()>::with_capacity(n - 1), |it| it.push_back(nothing)),
            |it| it.as_slices().0.as_ptr()
        ),
        addresses!(
            |n| built!(VecDeque::<u64>::with_capacity(n - 1), |it| it.push_back(1)),
            |it| it.as_slices().0.as_ptr()
        ),
    );
}
