//! Chooses the extensions and features to turn on: all that bear on shaders.

use std::collections::BTreeSet;
use std::ffi::c_void;

use ash::vk;
use spirv::Capability;
use spvfuzz_job::Job;

use super::feature_table::{ADDRESSES, MADE_UP_EXTENSION, MADE_UP_STRUCTS, ON_REQUEST};
use super::feature_table::{OTHER_EXTENSIONS, STRUCTS, Source};
use super::spirv_table::EXTENSIONS;

/// The other feature structs, one a line: an extension or version that has it, `sType`, members.
const OTHER_STRUCTS: &str = include_str!("other_features.txt");

/// Those of [`ON_REQUEST`] that are on.
pub(super) type Requests = BTreeSet<&'static str>;

pub(super) fn requests(job: &Job) -> Requests {
    let mut requests = Requests::from_iter(ON_REQUEST.into_iter().filter(|it| job.asks_for(it)));
    let has = |wanted| job.shaders.iter().any(|own| own.capabilities().any(|it| it == wanted));
    if has(Capability::MeshShadingEXT) {
        requests.extend(["taskShader", "meshShader"]);
    }
    let has_addresses =
        job.addresses().next().is_some() || has(Capability::PhysicalStorageBufferAddresses);
    requests.extend(has_addresses.then_some(ADDRESSES));
    requests.extend(requests.contains("robustBufferAccess2").then_some("robustBufferAccess"));
    requests
}

/// Whether a device has a feature that bears on no shader, and so is never turned on.
pub(super) fn offers(
    (instance, physical): (&ash::Instance, vk::PhysicalDevice),
    name: &str,
    knows: impl Fn(&str) -> bool,
) -> bool {
    OTHER_STRUCTS.lines().any(|line| {
        let words = Vec::from_iter(line.split(' '));
        let (Some(at), Ok(s_type)) =
            (words[2..].iter().position(|&it| it == name), words[1].parse())
        else {
            return false;
        };
        let raw = |s_type| RawFeatures { s_type, next: std::ptr::null_mut(), members: [0; _] };
        let mut chain = Chain(vec![raw(STRUCTS[0].1), raw(s_type)]);
        if s_type == STRUCTS[0].1 {
            chain.0.pop();
        }
        // SAFETY: the chain starts with `VkPhysicalDeviceFeatures2`, and the device knows the rest.
        words[0].split(',').any(&knows)
            && unsafe {
                (instance.fp_v1_1().get_physical_device_features2)(physical, chain.head());
                chain.0[chain.0.len() - 1].members[at] == vk::TRUE
            }
    })
}

/// More than any struct in the table has.
const MAX_MEMBERS: usize = 64;

/// The layout that all feature structs share.
#[repr(C)]
#[derive(Clone)]
struct RawFeatures {
    s_type: i32,
    next: *mut c_void,
    members: [vk::Bool32; MAX_MEMBERS],
}

pub(super) struct Features {
    pub extensions: BTreeSet<&'static str>,
    pub names: BTreeSet<&'static str>,
    /// The `sType` and member names of each struct that the device knows.
    structs: Vec<(i32, &'static str)>,
}

impl Features {
    pub fn query(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        minor_version: u32,
        available: &[String],
        is_for_made_up: bool,
    ) -> Self {
        let has_more = is_for_made_up && minor_version >= 3;
        let is_available = |name: &&str| available.iter().any(|own| own == name);
        let for_spirv = EXTENSIONS.iter().flat_map(|(_, names)| names.split_whitespace());
        let wanted = for_spirv
            .chain(OTHER_EXTENSIONS.iter().copied())
            .chain(has_more.then_some(MADE_UP_EXTENSION));
        let mut extensions: BTreeSet<_> = wanted.filter(is_available).collect();
        let mut structs = Vec::new();
        let always = STRUCTS.iter().chain(super::listing::feature_struct());
        for &(source, s_type, members) in always.chain(MADE_UP_STRUCTS.iter().filter(|_| has_more))
        {
            let (is_core, extension) = match source {
                Source::Core(since) => (minor_version >= since, None),
                Source::Extension(name) => (false, Some(name)),
                Source::Promoted(name) => (minor_version >= 3, Some(name)),
                Source::UpTo1_1(name) => (false, Some(name).filter(|_| minor_version < 2)),
            };
            let names = extension.into_iter().flat_map(str::split_whitespace);
            let present = Vec::from_iter(names.filter(is_available));
            extensions.extend(&present);
            if is_core || !present.is_empty() {
                structs.push((s_type, members));
            }
        }
        let mut features = Self { extensions, names: BTreeSet::new(), structs };
        let mut chain = features.chain(&Requests::new());
        // SAFETY: the chain starts with `VkPhysicalDeviceFeatures2`, and the device knows the rest.
        unsafe { (instance.fp_v1_1().get_physical_device_features2)(physical, chain.head()) };
        for (&(_, members), raw) in features.structs.iter().zip(&chain.0) {
            let members = members.split_whitespace().zip(raw.members);
            let supported = members.filter(|&(name, value)| name != "-" && value == vk::TRUE);
            features.names.extend(supported.map(|(name, _)| name));
        }
        features
    }

    /// The structs that turn these features on.
    pub fn chain(&self, requests: &Requests) -> Chain {
        let is_on = |name| {
            self.names.contains(name) && (requests.contains(name) || !ON_REQUEST.contains(&name))
        };
        let raw = |&(s_type, names): &(i32, &'static str)| {
            let mut members = [vk::FALSE; MAX_MEMBERS];
            for (member, name) in members.iter_mut().zip(names.split_whitespace()) {
                *member = is_on(name).into();
            }
            RawFeatures { s_type, next: std::ptr::null_mut(), members }
        };
        Chain(self.structs.iter().map(raw).collect())
    }
}

pub(super) struct Chain(Vec<RawFeatures>);

impl Chain {
    /// Links the structs, and points to the first.
    pub fn head(&mut self) -> *mut vk::PhysicalDeviceFeatures2<'_> {
        let first = self.0.as_mut_ptr();
        for index in 1..self.0.len() {
            // SAFETY: both indices are in bounds.
            unsafe { (*first.add(index - 1)).next = first.add(index).cast() };
        }
        first.cast()
    }
}
