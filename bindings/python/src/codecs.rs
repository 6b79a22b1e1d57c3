//! The engine's codecs. An object is a recipe: each pipeline that it is added to gets a clone.

use ferrule::options::Options;
use ferrule::{Handler, codec};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::errors::OrRaise;
use crate::message::immutable_bytes;
use crate::options::from_keywords;
use crate::values::unsigned;

pub trait Recipe: Send + Sync {
    fn instantiate(&self) -> Box<dyn Handler>;
}

impl<H: Handler + Clone + Sync> Recipe for H {
    fn instantiate(&self) -> Box<dyn Handler> {
        Box::new(self.clone())
    }
}

#[pyclass(frozen, immutable_type, subclass, module = "ferrule.codecs")]
pub struct Codec {
    recipe: Box<dyn Recipe>,
    /// What the constructor was given, for the repr.
    arguments: Option<Py<PyTuple>>,
    keywords: Option<Py<PyDict>>,
}

impl Codec {
    pub fn new<O: Options, H: Recipe + 'static>(
        py: Python<'_>,
        arguments: Option<Bound<'_, PyTuple>>,
        keywords: Option<Bound<'_, PyDict>>,
        make: impl FnOnce(O) -> ferrule::Result<H>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let recipe = Box::new(make(from_keywords(keywords.as_ref())?).or_raise(py)?);
        Ok(Self { recipe, arguments: arguments.map(Bound::unbind), keywords: keywords.map(Bound::unbind) }
            .into())
    }

    /// For a subclass with a repr of its own.
    pub fn from_recipe(recipe: impl Recipe + 'static) -> PyClassInitializer<Self> {
        Self { recipe: Box::new(recipe), arguments: None, keywords: None }.into()
    }

    pub fn instantiate(&self) -> Box<dyn Handler> {
        self.recipe.instantiate()
    }
}

#[pymethods]
impl Codec {
    fn __repr__(slf: &Bound<'_, Self>) -> PyResult<String> {
        let (py, Self { arguments, keywords, .. }) = (slf.py(), slf.get());
        let arguments = arguments.iter().flat_map(|it| it.bind(py)).map(|it| format!("{it:?}"));
        let keywords = keywords.iter().flat_map(|it| it.bind(py)).map(|(name, it)| format!("{name}={it:?}"));
        Ok(format!(
            "{}({})",
            slf.get_type().name()?,
            arguments.chain(keywords).collect::<Vec<_>>().join(", ")
        ))
    }
}

/// The class of a handler that is made from keywords alone.
macro_rules! recipe_class {
    ($name:ident in $module:tt: $make:path) => {
        #[pyclass(frozen, immutable_type, extends = $crate::codecs::Codec, module = $module)]
        pub struct $name;

        #[pymethods]
        impl $name {
            #[new]
            #[pyo3(signature = (**options))]
            fn new(
                py: Python<'_>,
                options: Option<Bound<'_, pyo3::types::PyDict>>,
            ) -> PyResult<PyClassInitializer<Self>> {
                Ok($crate::codecs::Codec::new(py, None, options, $make)?.add_subclass(Self))
            }
        }
    };
}
pub(crate) use recipe_class;

recipe_class!(LengthField in "ferrule.codecs": codec::LengthField::new);
recipe_class!(Lines in "ferrule.codecs": codec::Lines::new);
recipe_class!(Text in "ferrule.codecs": codec::Text::new);

#[pyclass(frozen, immutable_type, extends = Codec, module = "ferrule.codecs")]
pub struct Delimiter;

#[pymethods]
impl Delimiter {
    #[new]
    #[pyo3(signature = (*delimiters, **options))]
    fn new(
        delimiters: Bound<'_, PyTuple>,
        options: Option<Bound<'_, PyDict>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let all: Vec<_> = delimiters.iter().map(|it| immutable_bytes(&it)).collect::<PyResult<_>>()?;
        let make = |options| codec::Delimiter::new(all.iter().map(|it| it.as_bytes()), options);
        Ok(Codec::new(delimiters.py(), Some(delimiters), options, make)?.add_subclass(Self))
    }
}

#[pyclass(frozen, immutable_type, extends = Codec, module = "ferrule.codecs")]
pub struct FixedLength;

#[pymethods]
impl FixedLength {
    #[new]
    #[pyo3(signature = (length, **options))]
    fn new(
        py: Python<'_>,
        #[pyo3(from_py_with = unsigned)] length: usize,
        options: Option<Bound<'_, PyDict>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let make = |options| codec::FixedLength::new(length, options);
        Ok(Codec::new(py, Some(PyTuple::new(py, [length])?), options, make)?.add_subclass(Self))
    }
}
