//! A launch's options, as the driver takes them.

use cuspan_sys::driver::{
    CUaccessPolicyWindow, CUaccessProperty, CUlaunchAttribute, CUlaunchAttributeID as Id,
    CUlaunchAttributeValue,
};
use smallvec::SmallVec;

use super::{Dim3, LaunchConfig};

fn attribute(id: Id, set: impl FnOnce(&mut CUlaunchAttributeValue)) -> CUlaunchAttribute {
    let mut attribute = CUlaunchAttribute {
        id,
        ..CUlaunchAttribute::default()
    };
    set(&mut attribute.value);
    attribute
}

impl LaunchConfig {
    pub(crate) fn attributes(&self, can_be_dependent: bool) -> SmallVec<[CUlaunchAttribute; 6]> {
        let mut all: SmallVec<[CUlaunchAttribute; 6]> = SmallVec::new();
        if self.cooperative {
            all.push(attribute(Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, |it| {
                it.cooperative = 1
            }));
        }
        if let Some(Dim3(sides)) = self.cluster {
            all.push(attribute(Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, |it| {
                [it.clusterDim.x, it.clusterDim.y, it.clusterDim.z] = sides
            }));
        }
        if self.dependent && can_be_dependent {
            let id = Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
            all.push(attribute(id, |it| {
                it.programmaticStreamSerializationAllowed = 1
            }));
        }
        if let Some(priority) = self.priority {
            all.push(attribute(Id::CU_LAUNCH_ATTRIBUTE_PRIORITY, |it| {
                it.priority = priority
            }));
        }
        if let Some(policy) = self.cluster_policy {
            let id = Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE;
            all.push(attribute(id, |it| {
                it.clusterSchedulingPolicyPreference = policy.raw()
            }));
        }
        if let Some(window) = self.window.filter(|window| window.bytes > 0) {
            let window = CUaccessPolicyWindow {
                base_ptr: window.address as *mut _,
                num_bytes: window.bytes,
                hitRatio: f32::from_bits(window.share),
                hitProp: CUaccessProperty::CU_ACCESS_PROPERTY_PERSISTING,
                missProp: CUaccessProperty::CU_ACCESS_PROPERTY_STREAMING,
            };
            all.push(attribute(
                Id::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
                |it| it.accessPolicyWindow = window,
            ));
        }
        all
    }
}
