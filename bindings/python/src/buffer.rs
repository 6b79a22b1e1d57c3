//! Pooled buffers, and read-only views of them.

use std::ffi::c_int;

use ferrule::buffer::{AnyBuffer, BufferHandle, ByteOrder, IntFormat, ReadBytes, UNLIMITED};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use crate::errors::{OrRaise, invalid};
use crate::message::immutable_bytes;
use crate::values::unsigned;

#[pyclass(frozen, immutable_type, module = "ferrule")]
pub struct Buffer(pub BufferHandle);

impl From<ferrule::buffer::Buffer> for Buffer {
    fn from(buffer: ferrule::buffer::Buffer) -> Self {
        Self(BufferHandle::new(buffer))
    }
}

impl Buffer {
    /// Releases the buffer unless that has happened.
    pub fn end(&self) {
        let _ = self.0.release();
    }

    fn try_with<R>(
        &self,
        py: Python<'_>,
        operation: impl FnOnce(&mut AnyBuffer) -> ferrule::Result<R>,
    ) -> PyResult<R> {
        self.0.with(operation).or_raise(py)
    }

    fn with<R>(&self, py: Python<'_>, operation: impl FnOnce(&mut AnyBuffer) -> R) -> PyResult<R> {
        self.try_with(py, |buffer| Ok(operation(buffer)))
    }

    /// Copies out `count` bytes, or all from `offset` on, and moves past them if `consume` is set.
    fn take<'py>(
        &self,
        py: Python<'py>,
        offset: usize,
        count: Option<usize>,
        consume: bool,
    ) -> PyResult<Bound<'py, PyBytes>> {
        self.try_with(py, |buffer| {
            let count = count.unwrap_or(buffer.len().saturating_sub(offset));
            buffer.check_readable(offset, count)?;
            let mut copied = Ok(());
            // Making a `bytes` runs no Python code, so it is safe under the handle's lock.
            let bytes = PyBytes::new_with(py, count, |target| {
                copied = if consume { buffer.read_into(target) } else { buffer.peek_into(offset, target) };
                Ok(())
            });
            copied.map(|()| bytes)
        })?
    }
}

fn int_format(py: Python<'_>, width: usize, byteorder: &str, signed: bool) -> PyResult<IntFormat> {
    let order = match byteorder {
        "big" => ByteOrder::Big,
        "little" => ByteOrder::Little,
        _ => return Err(invalid(py, format!("byteorder must be big or little, not {byteorder:?}"))),
    };
    IntFormat::new(width, signed, order).or_raise(py)
}

#[pymethods]
impl Buffer {
    #[new]
    #[pyo3(signature = (data = None, *, capacity = 0, max_capacity = None))]
    fn new(
        py: Python<'_>,
        data: Option<&Bound<'_, PyAny>>,
        #[pyo3(from_py_with = unsigned)] capacity: usize,
        #[pyo3(from_py_with = unsigned)] max_capacity: Option<usize>,
    ) -> PyResult<Self> {
        let data = data.map(immutable_bytes).transpose()?;
        let data = data.as_ref().map_or(&[][..], |it| it.as_bytes());
        let mut buffer = AnyBuffer::new(capacity, max_capacity.unwrap_or(UNLIMITED)).or_raise(py)?;
        buffer.write_bytes(data).or_raise(py)?;
        Ok(Self(BufferHandle::new(buffer)))
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.with(py, |buffer| buffer.len())
    }

    fn __bytes__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.take(py, 0, None, false)
    }

    #[getter]
    fn capacity(&self, py: Python<'_>) -> PyResult<usize> {
        self.with(py, |buffer| buffer.capacity())
    }

    #[getter]
    fn spare_capacity(&self, py: Python<'_>) -> PyResult<usize> {
        self.with(py, |buffer| buffer.spare_capacity())
    }

    #[getter]
    fn max_capacity(&self, py: Python<'_>) -> PyResult<Option<usize>> {
        self.with(py, |buffer| Some(buffer.max_capacity()).filter(|limit| *limit < UNLIMITED))
    }

    #[setter]
    fn set_max_capacity(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = unsigned)] limit: Option<usize>,
    ) -> PyResult<()> {
        self.try_with(py, |buffer| buffer.set_max_capacity(limit.unwrap_or(UNLIMITED)))
    }

    #[getter]
    fn read_index(&self, py: Python<'_>) -> PyResult<usize> {
        self.with(py, |buffer| buffer.read_index())
    }

    #[setter]
    fn set_read_index(&self, py: Python<'_>, #[pyo3(from_py_with = unsigned)] index: usize) -> PyResult<()> {
        self.try_with(py, |buffer| buffer.set_read_index(index))
    }

    #[getter]
    fn write_index(&self, py: Python<'_>) -> PyResult<usize> {
        self.with(py, |buffer| buffer.write_index())
    }

    #[setter]
    fn set_write_index(&self, py: Python<'_>, #[pyo3(from_py_with = unsigned)] index: usize) -> PyResult<()> {
        self.try_with(py, |buffer| buffer.set_write_index(index))
    }

    #[getter]
    fn is_composite(&self, py: Python<'_>) -> PyResult<bool> {
        self.with(py, |buffer| buffer.as_flat().is_none())
    }

    #[getter]
    fn is_released(&self) -> bool {
        self.0.with(|_| Ok(())).is_err()
    }

    fn compact(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, AnyBuffer::compact)
    }

    fn clear(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, AnyBuffer::clear)
    }

    fn reserve(&self, py: Python<'_>, #[pyo3(from_py_with = unsigned)] additional: usize) -> PyResult<()> {
        self.try_with(py, |buffer| buffer.reserve(additional))
    }

    fn write(&self, data: &Bound<'_, PyAny>) -> PyResult<()> {
        let data = immutable_bytes(data)?;
        self.try_with(data.py(), |buffer| buffer.write_bytes(data.as_bytes()))
    }

    #[pyo3(signature = (value, width, byteorder = "big", *, signed = false))]
    fn write_int(
        &self,
        py: Python<'_>,
        value: i128,
        #[pyo3(from_py_with = unsigned)] width: usize,
        byteorder: &str,
        signed: bool,
    ) -> PyResult<()> {
        let format = int_format(py, width, byteorder, signed)?;
        self.try_with(py, |buffer| buffer.write_int(format, value))
    }

    fn set(&self, #[pyo3(from_py_with = unsigned)] index: usize, data: &Bound<'_, PyAny>) -> PyResult<()> {
        let data = immutable_bytes(data)?;
        self.try_with(data.py(), |buffer| buffer.set_bytes(index, data.as_bytes()))
    }

    #[pyo3(signature = (index, value, width, byteorder = "big", *, signed = false))]
    fn set_int(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = unsigned)] index: usize,
        value: i128,
        #[pyo3(from_py_with = unsigned)] width: usize,
        byteorder: &str,
        signed: bool,
    ) -> PyResult<()> {
        let format = int_format(py, width, byteorder, signed)?;
        self.try_with(py, |buffer| buffer.set_int(index, format, value))
    }

    #[pyo3(signature = (count = None))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = unsigned)] count: Option<usize>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        self.take(py, 0, count, true)
    }

    #[pyo3(signature = (count = None, *, offset = 0))]
    fn peek<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = unsigned)] count: Option<usize>,
        #[pyo3(from_py_with = unsigned)] offset: usize,
    ) -> PyResult<Bound<'py, PyBytes>> {
        self.take(py, offset, count, false)
    }

    #[pyo3(signature = (width, byteorder = "big", *, signed = false))]
    fn read_int(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = unsigned)] width: usize,
        byteorder: &str,
        signed: bool,
    ) -> PyResult<i128> {
        let format = int_format(py, width, byteorder, signed)?;
        self.try_with(py, |buffer| buffer.read_int(format))
    }

    #[pyo3(signature = (width, byteorder = "big", *, signed = false, offset = 0))]
    fn peek_int(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = unsigned)] width: usize,
        byteorder: &str,
        signed: bool,
        #[pyo3(from_py_with = unsigned)] offset: usize,
    ) -> PyResult<i128> {
        let format = int_format(py, width, byteorder, signed)?;
        self.try_with(py, |buffer| buffer.peek_int(offset, format))
    }

    fn skip(&self, py: Python<'_>, #[pyo3(from_py_with = unsigned)] count: usize) -> PyResult<()> {
        self.try_with(py, |buffer| buffer.skip(count))
    }

    #[pyo3(signature = (start = 0, stop = None))]
    fn slice(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = unsigned)] start: usize,
        #[pyo3(from_py_with = unsigned)] stop: Option<usize>,
    ) -> PyResult<Self> {
        stop.map_or_else(|| self.0.slice(start..), |stop| self.0.slice(start..stop)).map(Self).or_raise(py)
    }

    fn read_slice(&self, py: Python<'_>, #[pyo3(from_py_with = unsigned)] count: usize) -> PyResult<Self> {
        self.0.read_slice(count).map(Self).or_raise(py)
    }

    fn copy(&self, py: Python<'_>) -> PyResult<Self> {
        self.0.copy().map(Self).or_raise(py)
    }

    fn push(&self, py: Python<'_>, other: &Self) -> PyResult<()> {
        self.0.push(other.0).or_raise(py)
    }

    fn retain(&self, py: Python<'_>) -> PyResult<Self> {
        self.0.retain().map(Self).or_raise(py)
    }

    fn release(&self, py: Python<'_>) -> PyResult<()> {
        self.0.release().or_raise(py)
    }

    fn __enter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
        self.end();
    }

    /// A view owns a duplicate, so its bytes stay as they are whatever happens to this buffer.
    unsafe fn __getbuffer__(slf: Bound<'_, Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let (py, buffer) = (slf.py(), slf.get());
        // A composite is joined in place first, so that later views need no copy.
        buffer.try_with(py, |it| it.contiguous().map(drop))?;
        let mut duplicate = Box::new(buffer.0.snapshot().or_raise(py)?);
        let bytes = duplicate.contiguous().or_raise(py)?;
        let (start, size) = (bytes.as_ptr().cast_mut().cast(), bytes.len() as ffi::Py_ssize_t);
        // SAFETY: Python gives a view to fill. It is read-only, and its bytes live as long as `duplicate`.
        unsafe {
            if ffi::PyBuffer_FillInfo(view, slf.as_ptr(), start, size, 1, flags) < 0 {
                return Err(PyErr::fetch(py));
            }
            (*view).internal = Box::into_raw(duplicate).cast();
        }
        Ok(())
    }

    unsafe fn __releasebuffer__(&self, view: *mut ffi::Py_buffer) {
        // SAFETY: Python releases each view that `__getbuffer__` filled once, with `internal` unchanged.
        drop(unsafe { Box::from_raw((*view).internal.cast::<AnyBuffer>()) });
    }

    fn __repr__(&self) -> String {
        let state = self.0.with(|it| {
            Ok(format!(
                "read_index={} write_index={} capacity={}",
                it.read_index(),
                it.write_index(),
                it.capacity()
            ))
        });
        format!("<Buffer {}>", state.as_deref().unwrap_or("released"))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.end();
    }
}
