//! Reads certificates and keys from files, as people save them.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;
use rustls::pki_types::pem::{PemObject, SectionKind};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::errors::refusal;
use super::x509::Parsed;
use crate::{Error, Result};

const BEGIN: &[u8] = b"-----BEGIN ";
const LARGEST_FILE: u64 = 16 << 20;

/// Certificates or a key, in PEM or DER: a file, or its contents.
///
/// A string converts to contents if it has `-----BEGIN` in it, and to a path otherwise.
#[derive(Clone)]
pub struct Pem(Source);

#[derive(Clone)]
enum Source {
    File(PathBuf),
    Bytes(Arc<[u8]>),
}

/// What one or more sources hold.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) certificates: Vec<CertificateDer<'static>>,
    pub(super) keys: Vec<PrivateKeyDer<'static>>,
    pub(super) has_encrypted_key: bool,
    /// What to do about something else that was found, in case the right thing is missing.
    pub(super) hint: &'static str,
}

impl Pem {
    /// A file, which is read when a server or client is made or reloaded.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Source::File(path.into()))
    }

    /// The contents of a file.
    pub fn bytes(contents: impl AsRef<[u8]>) -> Self {
        Self(Source::Bytes(contents.as_ref().into()))
    }

    /// Contents if `text` has `-----BEGIN` in it, and otherwise a path.
    pub fn path_or_contents(text: &[u8]) -> Self {
        match memmem::find(text, BEGIN) {
            Some(_) => Self::bytes(text),
            None => Self::file(std::ffi::OsStr::from_bytes(text)),
        }
    }

    pub(super) fn read_into(&self, contents: &mut Contents) -> Result<()> {
        let bytes = self.read()?;
        // Without its NULs, the UTF-16 that Windows tools write is ASCII.
        let text: Vec<u8> = bytes.iter().copied().filter(|&byte| byte != 0).collect();
        if memmem::find(&text, BEGIN).is_none() {
            contents.add_der(&bytes);
        }
        for start in memmem::find_iter(&text, BEGIN) {
            contents.add_block(&text[start + BEGIN.len()..]).map_err(|fault| {
                let line = 1 + memchr::memchr_iter(b'\n', &text[..start]).count();
                refusal(format!("the PEM block at line {line} of {self} {fault}; copy the file again"))
            })?;
        }
        Ok(())
    }

    fn read(&self) -> Result<Cow<'_, [u8]>> {
        let path = match &self.0 {
            Source::Bytes(bytes) => return Ok(Cow::Borrowed(bytes)),
            Source::File(path) => path,
        };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
            .map_err(|error| Error::io(format_args!("read {self}"), &error))?;
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(refusal(format!("{self} is larger than 16 MiB, so it is no certificate or key")));
        }
        Ok(Cow::Owned(bytes))
    }
}

impl Contents {
    /// Markers count wherever they stand, since files get indented, joined and put on one line.
    fn add_block(&mut self, text: &[u8]) -> Result<(), &'static str> {
        let (label, rest) = split_at_dashes(text).ok_or("is cut off")?;
        let (body, rest) = split_at_dashes(rest).ok_or("has no END line")?;
        if !rest.starts_with(b"END ") {
            return Err("has no END line");
        }
        let is_encrypted = |text| memmem::find(text, b"ENCRYPTED").is_some();
        if is_encrypted(label) || (body.contains(&b':') && is_encrypted(body)) {
            self.has_encrypted_key = true;
            return Ok(());
        }
        match SectionKind::try_from(label) {
            Ok(SectionKind::Certificate) => self.certificates.push(decode(label, body)?),
            Ok(SectionKind::PrivateKey | SectionKind::RsaPrivateKey | SectionKind::EcPrivateKey) => {
                self.keys.push(decode(label, body)?);
            }
            _ => self.hint = hint_for(label).unwrap_or(self.hint),
        }
        Ok(())
    }

    fn add_der(&mut self, bytes: &[u8]) {
        const SEQUENCE: u8 = 0x30;
        const PKCS12_START: &[u8] = &[0x02, 0x01, 0x03, SEQUENCE];
        if bytes.trim_ascii().is_empty() {
            self.hint = "; it is empty";
        } else if Parsed::new(bytes).is_ok() {
            self.certificates.push(bytes.to_vec().into());
        } else if bytes.first() == Some(&SEQUENCE)
            && memmem::find(bytes, PKCS12_START).is_some_and(|at| at < 6)
        {
            self.hint = "; convert PKCS#12 with `openssl pkcs12 -in FILE -nodes -out both.pem`";
        } else if let Ok(key) = PrivateKeyDer::try_from(bytes) {
            self.keys.push(key.clone_key());
        } else {
            self.hint = "; a PEM file has a line that starts with -----BEGIN";
        }
    }
}

fn split_at_dashes(text: &[u8]) -> Option<(&[u8], &[u8])> {
    memmem::find(text, b"-----").map(|at| (&text[..at], &text[at + 5..]))
}

fn decode<T: PemObject>(label: &[u8], body: &[u8]) -> Result<T, &'static str> {
    let mut block = [BEGIN, label, b"-----\n"].concat();
    let mut bytes = body.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            // Environment variables and JSON spell a line's end with a backslash.
            b'\\' if bytes.next().is_some_and(|letter| b"nr".contains(&letter)) => {}
            _ if byte.is_ascii_graphic() => block.push(byte),
            _ => {}
        }
    }
    block.extend([b"\n-----END ", label, b"-----\n"].concat());
    // The parser's own message would quote the key.
    T::from_pem_slice(&block).map_err(|_| "is not valid base64")
}

fn hint_for(label: &[u8]) -> Option<&'static str> {
    Some(match label {
        b"CERTIFICATE REQUEST" | b"NEW CERTIFICATE REQUEST" => {
            "; it has a certificate request, so use the certificate that the CA sent back"
        }
        b"PUBLIC KEY" | b"RSA PUBLIC KEY" => {
            "; it has a public key, so use the private key and its certificate"
        }
        b"PKCS7" => "; convert PKCS#7 with `openssl pkcs7 -print_certs -in FILE -out chain.pem`",
        b"TRUSTED CERTIFICATE" | b"X509 CERTIFICATE" => {
            "; convert it with `openssl x509 -in FILE -out plain.pem`"
        }
        b"OPENSSH PRIVATE KEY" => "; convert an SSH key with `ssh-keygen -p -m PKCS8 -f FILE`",
        _ => return None,
    })
}

/// Says where the data comes from, and never what it is.
impl fmt::Display for Pem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Source::File(path) if is_bare_base64(path) => {
                f.write_str("a path that looks like a key without its BEGIN and END lines")
            }
            Source::File(path) => write!(f, "{path:?}"),
            Source::Bytes(bytes) => write!(f, "the {} bytes given", bytes.len()),
        }
    }
}

fn is_bare_base64(path: &Path) -> bool {
    let text = path.as_os_str().as_bytes();
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=\\ \r\n".contains(byte);
    path.is_relative() && text.split(|byte| !is_base64(byte)).any(|run| run.len() >= 64)
}

impl fmt::Debug for Pem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pem({self})")
    }
}

impl From<&str> for Pem {
    fn from(text: &str) -> Self {
        Self::path_or_contents(text.as_bytes())
    }
}

impl From<String> for Pem {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&Path> for Pem {
    fn from(path: &Path) -> Self {
        Self::file(path)
    }
}

impl From<PathBuf> for Pem {
    fn from(path: PathBuf) -> Self {
        Self::file(path)
    }
}
