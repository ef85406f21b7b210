//! The list of item models, and static dispatch over it.

use crate::error::{Error, Result};
use crate::items::model::{AbsentIntercept, ItemModel};

/// Defines [`ItemFamily`], [`AnyItemModel`] and `dispatch!`. The first argument is a literal `$`, which
/// the nested macro definition requires.
macro_rules! register_item_models {
    ($dollar:tt $($module:ident::$model:ident),* $(,)?) => {
        /// Identifies an implementation of [`ItemModel`], without parameter values.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ItemFamily {
            $($model),*
        }

        /// An item model of any family.
        #[derive(Clone, Debug)]
        pub(super) enum AnyItemModel {
            $($model(crate::items::$module::$model)),*
        }

        $(impl From<crate::items::$module::$model> for AnyItemModel {
            fn from(model: crate::items::$module::$model) -> Self {
                Self::$model(model)
            }
        })*

        impl ItemFamily {
            pub const ALL: &[Self] = &[$(Self::$model),*];
        }

        impl AnyItemModel {
            pub(super) fn family(&self) -> ItemFamily {
                match self {
                    $(Self::$model(_) => ItemFamily::$model),*
                }
            }
        }

        /// Evaluates `$body` with `$name` bound to the model in an `&AnyItemModel`, or after `type`, to
        /// the model type of an `ItemFamily`.
        macro_rules! dispatch {
            ($dollar family:expr, type $dollar name:ident => $dollar body:expr) => {
                match $dollar family {
                    $(ItemFamily::$model => {
                        type $dollar name = crate::items::$module::$model;
                        $dollar body
                    })*
                }
            };
            ($dollar any:expr, $dollar name:ident => $dollar body:expr) => {
                match $dollar any {
                    $(AnyItemModel::$model($dollar name) => $dollar body),*
                }
            };
        }
        pub(super) use dispatch;
    };
}

register_item_models! {$
    dichotomous::Dichotomous,
    partial_credit::PartialCredit,
    graded::Graded,
}

impl ItemFamily {
    /// Returns the family whose [`ItemModel::NAME`] is `name`.
    pub fn from_name(name: &str) -> Result<Self> {
        let family = Self::ALL.iter().copied().find(|family| family.name() == name);
        family.ok_or_else(|| Error::Input(format!("there is no item model family named '{name}'")))
    }

    pub fn name(self) -> &'static str {
        dispatch!(self, type Model => Model::NAME)
    }

    /// See [`ItemModel::HAS_ORDERED_INTERCEPTS`].
    pub fn has_ordered_intercepts(self) -> bool {
        dispatch!(self, type Model => Model::HAS_ORDERED_INTERCEPTS)
    }

    /// See [`ItemModel::fill_absent_intercept`].
    pub fn fill_absent_intercept(self, category: usize, intercepts: &[(usize, f64)]) -> AbsentIntercept {
        dispatch!(self, type Model => Model::fill_absent_intercept(category, intercepts))
    }

    /// See [`ItemModel::get_shift_multiplier`].
    pub fn get_shift_multiplier(self, category: usize) -> f64 {
        dispatch!(self, type Model => Model::get_shift_multiplier(category))
    }

    /// See [`ItemModel::get_baseline_category`].
    pub fn get_baseline_category(self, category: usize) -> usize {
        dispatch!(self, type Model => Model::get_baseline_category(category))
    }
}
