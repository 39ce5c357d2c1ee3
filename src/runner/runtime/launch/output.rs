//! Formats what a launch printed, and has the program write it, so that it comes in order with the
//! program's own output.

use std::ffi::{CString, c_char};

use anyhow::Result;

use super::field;
use crate::compiler::codegen::{Conversion, Message, OUTPUT_WORDS, Part};
use crate::model::ir::Type;
use crate::model::recording::{Finding, Kind};
use crate::runner::runtime::channel::STAGING;
use crate::runner::runtime::location::{Location, fatal};
use crate::runner::runtime::memory::STATE_HEADER_BYTES;
use crate::runner::runtime::{Channel, Command, Memory};

/// Empties the device's output buffer, and has the program print it. Fails if a fatal message
/// is among it.
pub fn print(
    memory: &mut Memory,
    channel: &mut Channel,
    location: &Location,
    messages: &[Message],
) -> Result<()> {
    let (state, mut count) = (memory.kernel_state, [0; 8]);
    memory.device.download(state, &mut count)?;
    memory.discard_output(state)?;
    let printed = u64::from_ne_bytes(count) as usize;
    if printed == 0 {
        return Ok(());
    }
    let start = state + STATE_HEADER_BYTES;
    let bytes = memory.read(&(start..start + 8 * printed.min(OUTPUT_WORDS) as u64))?;
    let mut words = bytes.as_chunks().0;
    let mut text = Vec::new();
    let mut failure = None;
    while let Some((number, rest)) = words.split_first()
        && let Some(message) = messages.get(u64::from_ne_bytes(*number) as usize)
        && let Some((arguments, rest)) = rest.split_at_checked(message.words())
    {
        if message.fatal {
            failure.get_or_insert((message, arguments));
            if exit_status(message, arguments).is_some() {
                break;
            }
        } else {
            text.extend(format(message, arguments));
        }
        words = rest;
    }
    if printed > OUTPUT_WORDS {
        text.extend(b"[accscope: the rest of this launch's output did not fit]\n");
    }
    for piece in text.chunks(STAGING) {
        channel.staging()[..piece.len()].copy_from_slice(piece);
        channel.command(Command::Print, piece.len() as u64, &[])?;
    }
    let Some((message, arguments)) = failure else { return Ok(()) };
    let mut text = format(message, arguments);
    if let Some(status) = exit_status(message, arguments) {
        // A checked run reports any exit but a silent success, since the host might not have made it.
        if !memory.tracks_validity || (status == 0 && text.is_empty()) {
            channel.staging()[..text.len()].copy_from_slice(&text);
            return channel.command(Command::Exit, text.len() as u64, &[status]).map(drop);
        }
        text = match String::from_utf8_lossy(&text).trim_end() {
            "" => format!("the program exited with status {}", status as i64),
            reason => format!("the program ended with `{reason}`"),
        }
        .into();
    }
    let text = format!("{} on the device", String::from_utf8_lossy(&text));
    Err(fatal(Finding { span: message.span.clone(), ..location.finding(Kind::Crash, text) }))
}

/// The status with which a message asks the program to exit. It is the last argument.
fn exit_status(message: &Message, words: &[[u8; 8]]) -> Option<u64> {
    let last = words.last().filter(|_| message.parts.iter().any(Part::is_exit_status))?;
    Some(u64::from_ne_bytes(*last))
}

fn format(message: &Message, mut words: &[[u8; 8]]) -> Vec<u8> {
    let mut text = Vec::new();
    for part in &message.parts {
        let (arguments, rest) = words.split_at(part.words());
        match part {
            Part::Literal(bytes) => text.extend(bytes),
            Part::Conversion(conversion) => text.extend(convert(conversion, arguments)),
            Part::Field(field) => {
                let words = Vec::from_iter(arguments.iter().copied().map(u64::from_ne_bytes));
                text.extend(field::text(field, &words).bytes());
            }
        }
        words = rest;
    }
    text
}

/// One conversion, by the C library's own rules.
fn convert(conversion: &Conversion, words: &[[u8; 8]]) -> Vec<u8> {
    let (stars, value) = words.split_at(conversion.stars());
    let options = stars.iter().fold(conversion.options.clone(), |options, star| {
        options.replacen('*', &(i64::from_ne_bytes(*star) as i32).to_string(), 1)
    });
    let letter = conversion.letter;
    let modifier = if "diouxX".contains(letter) { "ll" } else { "" };
    let format = CString::new(format!("%{options}{modifier}{letter}")).unwrap_or_default();
    let integer = Type::Int { bytes: conversion.bytes, signed: "dic".contains(letter) };
    let string = [value.as_flattened(), &[0]].concat();
    let mut text = vec![0_u8; 4096];
    let (buffer, room) = (text.as_mut_ptr().cast::<c_char>(), text.len());
    // SAFETY: the format has one conversion, with no `*` or `n`, and gets an argument of its type.
    let length = unsafe {
        match letter {
            's' => libc::snprintf(buffer, room, format.as_ptr(), string.as_ptr()),
            'p' => libc::snprintf(buffer, room, format.as_ptr(), usize::from_ne_bytes(value[0])),
            'c' => {
                libc::snprintf(buffer, room, format.as_ptr(), i64::from_ne_bytes(value[0]) as i32)
            }
            _ if modifier.is_empty() => {
                libc::snprintf(buffer, room, format.as_ptr(), f64::from_ne_bytes(value[0]))
            }
            _ => libc::snprintf(
                buffer,
                room,
                format.as_ptr(),
                integer.wrap(i64::from_ne_bytes(value[0])),
            ),
        }
    };
    text.truncate((length.max(0) as usize).min(room - 1));
    text
}
