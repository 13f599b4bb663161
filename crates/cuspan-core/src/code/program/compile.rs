//! One compilation, from a program's parts through the cache to NVRTC.

use super::allowances::{self, Allowances};
use super::cache::Cache;
use super::includes::{Sources, Staging, Survey, standard};
use super::nvrtc::{Compiler, Job};
use super::options::{Rendered, check_line};
use super::target::{self, Target};
use super::{ObjectCode, Program, c_string, text};
use crate::error::{ErrorKind, Result};

pub(super) fn run(program: &Program, compiler: &Compiler, target: Target) -> Result<ObjectCode> {
    let invalid = |why: String| program.refusal(ErrorKind::InvalidInput, why);
    let rendered = program.options.render(target).map_err(invalid)?;
    let sources = sources(program, &rendered, compiler).map_err(invalid)?;
    target::check_arch(target.arch, &compiler.release, &compiler.archs)
        .map_err(|why| program.refusal(ErrorKind::Unsupported, why))?;

    let survey = sources.survey();
    let wanted = program.options.cache && !survey.unpredictable && !rendered.touches_files;
    let cache = if wanted {
        Cache::open(compiler.is_from_a_file())?
    } else {
        None
    };
    let key = |survey: &Survey| {
        let mut key = survey.key.clone();
        key.bytes(compiler.identity.to_le_bytes())
            .path(&sources.name)
            .bytes(&sources.text);
        key.list(&rendered.flags).list(&program.options.expressions);
        key.list(
            sources
                .user_folders
                .iter()
                .map(|folder| folder.as_os_str().as_encoded_bytes()),
        );
        key.list(
            sources
                .headers
                .iter()
                .flat_map(|(name, text)| [*name, text]),
        );
        key.list(
            sources
                .standard_headers()
                .chain(standard::library())
                .flat_map(|(name, text)| [name, text]),
        );
        key.finish()
    };
    let Some(cache) = cache else {
        return afresh(program, compiler, target, &rendered, &sources, &survey);
    };
    let before = key(&survey);
    if let Some(code) = cache.get(before) {
        tracing::debug!(
            "{} for {} came from the cache",
            program.name.display(),
            target.arch
        );
        return Ok(code);
    }
    let code = afresh(program, compiler, target, &rendered, &sources, &survey)?;
    // If a header was saved meanwhile, there is no telling which version NVRTC read.
    if key(&sources.survey()) == before {
        cache.put(before, &code);
    }
    Ok(code)
}

fn sources<'a>(
    program: &'a Program,
    rendered: &Rendered<'a>,
    compiler: &'a Compiler,
) -> Result<Sources<'a>, String> {
    check_line("name", &program.name.to_string_lossy())?;
    let header = |(name, text): &'a (String, String)| match text::check_length(text.len())
        .and_then(|()| text::clean(text))
    {
        Ok(text) => Ok((name.as_str(), text)),
        Err(why) => Err(format!("the header {name} is no text: {why}")),
    };
    Ok(Sources {
        name: program.name.clone(),
        text: text::check_length(program.source.len())
            .and_then(|()| text::clean(&program.source))?,
        headers: program
            .options
            .headers
            .iter()
            .map(header)
            .collect::<Result<_, _>>()?,
        pre_included: rendered.pre_included.clone(),
        user_folders: rendered.folders.clone(),
        toolkit_folders: &compiler.include_folders,
    })
}

fn afresh(
    program: &Program,
    compiler: &Compiler,
    target: Target,
    rendered: &Rendered<'_>,
    sources: &Sources<'_>,
    survey: &Survey,
) -> Result<ObjectCode> {
    let mut sources = sources.clone();
    let staging = survey
        .needs_staging()
        .then(|| Staging::new(&mut sources, survey))
        .transpose();
    let staging = staging.map_err(|error| {
        let folder = std::env::temp_dir();
        program.refusal(
            ErrorKind::Io,
            format!("its headers need copies in {}: {error}", folder.display()),
        )
    })?;

    let is_steady: bool = staging.is_none() && !survey.unpredictable && !rendered.touches_files;
    let precompiled = program
        .options
        .precompiled
        .as_ref()
        .filter(|_| is_steady && compiler.can_precompile());
    let mut allowances = Allowances::default();
    loop {
        let (flags, prelude) = allowances.apply(&rendered.flags);
        let mut headers: Vec<(&str, &str)> = sources
            .headers
            .iter()
            .map(|(name, text)| (*name, &**text))
            .collect();
        headers.extend(prelude.as_deref().map(|text| (allowances::PRELUDE, text)));
        let standard = sources.standard_headers().filter(|_| staging.is_none());
        for header in standard.chain(
            sources
                .library(survey)
                .into_iter()
                .filter(|_| allowances.library),
        ) {
            headers.push(header);
        }
        let job: Job<'_> = job(program, target, &sources, &headers, flags)?;
        let compiled = match precompiled {
            Some(precompiled) => {
                let mut key = survey.key.clone();
                [&job.flags, &job.header_names, &job.header_texts]
                    .iter()
                    .for_each(|all| _ = key.list(all.iter().map(|it| it.as_bytes())));
                precompiled.compile(compiler, job, key.finish())
            }
            None => compiler.compile(job),
        };
        let error = match compiled {
            Err(error) if error.kind() == ErrorKind::Compile => error,
            compiled => return compiled,
        };
        let wider = allowances.widened(error.log().unwrap_or_default(), survey);
        if wider == allowances {
            return Err(error);
        }
        tracing::debug!(?wider, "compiling {} again", program.name.display());
        allowances = wider;
    }
}

fn job<'a>(
    program: &'a Program,
    target: Target,
    sources: &Sources<'_>,
    headers: &[(&str, &str)],
    flags: Vec<String>,
) -> Result<Job<'a>> {
    let folders = sources.user_folders.iter().chain(sources.toolkit_folders);
    let folders =
        folders.map(|folder| [b"--include-path=", folder.as_os_str().as_encoded_bytes()].concat());
    Ok(Job {
        doing: format!("compile {} for {}", program.name.display(), target.arch),
        name: c_string(sources.name.as_os_str().as_encoded_bytes())?,
        source: c_string(sources.text.as_str())?,
        header_names: headers
            .iter()
            .map(|(name, _)| c_string(*name))
            .collect::<Result<_>>()?,
        header_texts: headers
            .iter()
            .map(|(_, text)| c_string(*text))
            .collect::<Result<_>>()?,
        flags: flags
            .into_iter()
            .map(String::into_bytes)
            .chain(folders)
            .map(c_string)
            .collect::<Result<_>>()?,
        expressions: &program.options.expressions,
        output: target.kind,
        precompiled: None,
    })
}
